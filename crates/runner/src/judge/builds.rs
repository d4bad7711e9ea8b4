//! Judges a compiler and its flags by the binaries that came out.
//!
//! Build scripts often ignore `$CC` and `$CFLAGS`, and programs have fences of their own. So hardening counts
//! only where a binary has more of it than the same workload built without asking.

use std::collections::{BTreeMap, BTreeSet};

use agent::protocol::{Built, Checked};
use mitigations::compiler::{Family, Mark, expected_marks};
use mitigations::policy::{Part, Policy};
use study::{Config, Workload};

use super::Finding::{self, Missing, Shown, Unseen};

/// A build that succeeded.
#[derive(Clone, Copy)]
pub(crate) struct Build<'a> {
    pub config: &'a Config,
    pub workload: &'a Workload,
    pub built: &'a Built,
}

fn marks(config: &Config) -> BTreeSet<Mark> {
    let mut marks = flag_marks(config);
    let traces = [
        (Part::LviCfi, Mark::Fence),
        (Part::Branch, Mark::Fence),
        (Part::Retpoline, Mark::Retpoline),
        (Part::ReturnThunk, Mark::ReturnThunk),
        (Part::Sls, Mark::Trap),
    ];
    marks.extend(
        traces
            .into_iter()
            .filter(|&(part, _)| config.harden.as_ref().is_some_and(|policy| policy.has(part)))
            .map(|(_, mark)| mark),
    );
    marks
}

/// A policy with a modifier has no property to verify, so its instructions are counted like a flag's.
fn counted_marks(config: &Config) -> BTreeSet<Mark> {
    if config.harden.as_ref().is_some_and(|policy| !policy.is_experiment()) {
        flag_marks(config)
    } else {
        marks(config)
    }
}

/// Whether `config` is judged by instructions that `all` the builds of `workload` ask for.
pub(crate) fn lacks_contrast(config: &Config, workload: &Workload, all: &[Build]) -> bool {
    let peers = || all.iter().filter(|peer| peer.workload.name == workload.name);
    counted_marks(config).iter().any(|mark| peers().all(|peer| marks(peer.config).contains(mark)))
}

fn flag_marks(config: &Config) -> BTreeSet<Mark> {
    expected_marks(&[&config.cc, &config.cflags].map(|words| words.as_deref().unwrap_or_default()).join(" "))
}

impl Build<'_> {
    fn count(&self, mark: Mark) -> Option<u64> {
        Some(self.built.census.as_ref()?.marks.get(&mark).copied().unwrap_or(0))
    }

    fn unreadable(&self) -> Finding {
        let name = &self.workload.name;
        Unseen(if self.workload.binary.is_empty() && self.workload.builtin.is_none() {
            format!("`{name}` names no `binary` to inspect")
        } else {
            format!("the binary of `{name}` is not an x86-64 ELF file, so its instructions cannot be counted")
        })
    }
}

/// Judges the builds of `config` among `all` those of a study. `signature` is its compiler's, if it names one.
pub(crate) fn builds(config: &Config, signature: Option<&str>, all: &[Build]) -> Vec<Finding> {
    let own: Vec<Build> = all.iter().copied().filter(|build| build.config.name == config.name).collect();
    let mut findings = Vec::new();
    if let Some(signature) = signature {
        findings.extend(own.iter().map(|build| compiler(build, signature)));
    }
    let verifiable = config.harden.as_ref().filter(|policy| !policy.is_experiment());
    findings.extend(verifiable.iter().flat_map(|policy| verified(policy, &own)));
    let expected = counted_marks(config);
    for &mark in &expected {
        findings.extend(hardening(mark, &own, all));
    }
    if expected.is_empty()
        && config.harden.is_none()
        && config.cflags.as_ref().is_some_and(|flags| !flags.trim().is_empty())
    {
        findings.extend(own.iter().map(|build| other_flags(build, all)));
    }
    findings.extend(own.iter().filter_map(|build| variables(build, all)));
    findings.dedup();
    findings
}

fn verified(policy: &Policy, own: &[Build]) -> Vec<Finding> {
    let (mut findings, mut clean) = (Vec::new(), BTreeMap::new());
    for build in own {
        findings.extend(build.built.checked.is_empty().then(|| build.unreadable()));
        for (file, checked) in &build.built.checked {
            match checked {
                Ok(Checked { first: Some(first), findings: count, .. }) => findings.push(Missing(format!(
                    "asked for {policy}, but verify has {count} findings in {file} of `{}`, such as {first}",
                    build.workload.name
                ))),
                Ok(checked) => _ = clean.insert((file, &build.built.code), checked.instructions),
                Err(why) => findings
                    .push(Missing(format!("asked for {policy}, but {file} cannot be verified: {why}"))),
            }
        }
    }
    // One reason is enough, where many workloads share a binary.
    if let Some(first) = findings.iter().position(|finding| matches!(finding, Missing(_))) {
        return vec![findings.swap_remove(first)];
    }
    findings.extend((!clean.is_empty()).then(|| {
        Shown(format!("verify finds {policy} met in all {} instructions", clean.values().sum::<u64>()))
    }));
    findings
}

fn compiler(build: &Build, signature: &str) -> Finding {
    let (name, found) = (&build.workload.name, &build.built.signatures);
    let is = |family| move |signature: &String| Family::of(signature) == Some(family);
    if build.built.code.is_empty() {
        build.unreadable()
    } else if found.is_empty() || signature.is_empty() {
        Unseen(format!("the binary of `{name}` does not record its compiler"))
    // The start-up code gives every binary GCC's note, so that note alone does not rule Clang out.
    } else if !found.iter().any(|note| note == signature)
        || Family::of(signature) == Some(Family::Gcc) && found.iter().any(is(Family::Clang))
    {
        Missing(format!(
            "asked for {signature}, but `{name}` was built by {}; does its build use $CC?",
            found.join(" and ")
        ))
    } else {
        Shown(format!("built by {signature}"))
    }
}

fn hardening(mark: Mark, own: &[Build], all: &[Build]) -> Vec<Finding> {
    let what = mark.plural();
    let (mut findings, mut total, mut left) = (Vec::new(), 0, 0);
    // Workloads that share a binary count it once.
    let mut counted = BTreeSet::new();
    for build in own {
        let Some((count, census)) = build.count(mark).zip(build.built.census.as_ref()) else {
            findings.push(build.unreadable());
            continue;
        };
        let peers = all
            .iter()
            .filter(|peer| peer.workload.name == build.workload.name && !marks(peer.config).contains(&mark));
        let unasked = peers.filter_map(|peer| peer.count(mark)).min().unwrap_or(0);
        let nothing_to_harden = mark == Mark::Retpoline && census.plain_branches == 0;
        if count > unasked && counted.insert(&build.built.code) {
            (total, left) = (total + count, left + census.plain_branches);
        } else if count <= unasked && !nothing_to_harden {
            let seen = if count == 0 {
                "none".to_owned()
            } else {
                format!("{count}, no more than without the flags")
            };
            findings.push(Missing(format!(
                "asked for {what}, but `{}` has {seen}; does its build use $CFLAGS?",
                build.workload.name
            )));
        }
    }
    if total > 0 {
        let remark = if mark == Mark::Retpoline { format!(", {left} still indirect") } else { String::new() };
        findings.push(Shown(format!("{total} {what}{remark}")));
    } else if findings.is_empty() {
        findings.push(Missing(format!(
            "asked for {what}, but the build added none; has the program any indirect branch?"
        )));
    }
    findings
}

/// Flags with no known trace have reached the compiler if they alone set two binaries' code apart.
fn other_flags(build: &Build, all: &[Build]) -> Finding {
    let name = &build.workload.name;
    let ours = build.config.toolchain(build.workload);
    let contrast = all.iter().find(|peer| {
        let theirs = peer.config.toolchain(peer.workload);
        peer.workload.name == *name
            && (&theirs.cc, &theirs.harden, &theirs.env) == (&ours.cc, &ours.harden, &ours.env)
            && peer.built.code != build.built.code
    });
    match contrast {
        Some(peer) => Shown(format!("its code differs from that of `{}`", peer.config.name)),
        None if build.built.code.is_empty() => build.unreadable(),
        None => Unseen(format!("the flags leave no trace that spectax can find in the code of `{name}`")),
    }
}

/// Variables that are passed to a build have not reached it if its code is that of a build with other values.
fn variables(build: &Build, all: &[Build]) -> Option<Finding> {
    let ours = build.config.toolchain(build.workload);
    let names = Vec::from_iter(ours.env.keys().map(String::as_str)).join(", ");
    let unmoved = |peer: &Build| {
        peer.workload.name == build.workload.name
            && peer.config.toolchain(peer.workload).env != ours.env
            && peer.built.code == build.built.code
    };
    (!names.is_empty() && all.iter().any(unmoved)).then(|| match build.built.code[..] {
        [] => build.unreadable(),
        _ => Unseen(format!("{names} left no trace in the code of `{}`", build.workload.name)),
    })
}
