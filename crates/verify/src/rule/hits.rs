//! The places that break the rules.

use mitigations::policy::Policy;

use super::Rule;
use crate::flow::Trail;

/// A finding before it is put into words.
pub(crate) struct Hit {
    pub rule: Rule,
    pub address: u64,
    pub trail: Option<Trail>,
}

/// Collects the hits of those rules that a policy demands.
pub(crate) struct Hits {
    wanted: [bool; Rule::ALL.len()],
    list: Vec<Hit>,
}

impl Hits {
    /// With no policy, every rule is wanted.
    pub fn new(policy: Option<&Policy>) -> Self {
        let wanted = Rule::ALL.map(|(rule, ..)| policy.is_none_or(|policy| rule.belongs_to(policy)));
        Self { wanted, list: Vec::new() }
    }

    pub fn wants(&self, rule: Rule) -> bool {
        self.wanted[rule as usize]
    }

    pub fn add(&mut self, rule: Rule, address: u64, trail: Option<Trail>) {
        if self.wants(rule) {
            self.list.push(Hit { rule, address, trail });
        }
    }

    /// In order of address, and each rule at most once at an address.
    pub fn into_sorted(mut self) -> Vec<Hit> {
        self.list.sort_by_key(|hit| (hit.address, hit.rule));
        self.list.dedup_by_key(|hit| (hit.address, hit.rule));
        self.list
    }
}
