//! Which configurations share a boot.

use mitigations::boot::Line;
use study::{CURRENT, Config, Study};

/// Configurations that share a boot.
#[derive(Clone, Debug)]
pub(crate) struct Group {
    /// Their requests for it.
    pub config: Config,
    /// A real machine's whole command line for it.
    pub line: Line,
    /// Their indices in the study.
    pub members: Vec<usize>,
}

/// What a configuration asks of the kernel; `None` to keep the owner's mitigations.
pub(crate) fn request(config: &Config) -> Option<Line> {
    (config.name != CURRENT).then(|| config.boot_line())
}

/// The groups of a study. The baseline's is the first, and the rest follow the study's order.
pub(crate) fn of(study: &Study, owner: &Line) -> Vec<Group> {
    let mut order = Vec::from_iter(study.configs.iter().enumerate());
    order.sort_by_key(|(_, config)| config.name != study.baseline());
    let mut groups: Vec<Group> = Vec::new();
    for (index, config) in order {
        let (line, part) = (owner.for_test(request(config).as_ref()), config.boot_part());
        let beyond_line = |config: &Config| Config { boot: None, ..config.clone() };
        // A copy of a configuration is a control, and controls the noise between boots only with a boot of its own.
        let is_copy =
            |other: &Config| other.runs_like(config) && other.builds_like(config) && config.name != CURRENT;
        let fits = |group: &&mut Group| {
            let mut members = group.members.iter().map(|&member| &study.configs[member]);
            let same_boot = group.line == line && beyond_line(&group.config) == beyond_line(&part);
            members.all(|other| {
                other.manual == config.manual && (!study.boots() || same_boot && !is_copy(other))
            })
        };
        match groups.iter_mut().find(fits) {
            Some(group) => group.members.push(index),
            None => groups.push(Group { config: part, line, members: vec![index] }),
        }
    }
    groups
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn study(configs: &[(&str, &str)]) -> Study {
        let config = |(name, line): &(&str, &str)| Config {
            boot: (*name != CURRENT).then(|| (*line).to_owned()),
            optional: name.starts_with('?'),
            ..Config::named(name)
        };
        Study { configs: configs.iter().map(config).collect(), ..Study::default() }
    }

    fn members(study: &Study, owner: &str) -> Vec<Vec<usize>> {
        of(study, &Line::of(owner)).into_iter().map(|group| group.members).collect()
    }

    #[test]
    fn configurations_share_a_boot_unless_one_is_a_control() {
        let mut study = study(&[("a", ""), ("b", "nosmt"), ("a-again", ""), ("a-tuned", ""), (CURRENT, "")]);
        study.configs[3].env.insert("X".into(), "1".into());
        assert_eq!(members(&study, "ro"), [vec![0, 3, 4], vec![1], vec![2]]);
        assert_eq!(members(&study, "ro pti=on"), [vec![0, 3], vec![1], vec![2], vec![4]]);
        study.baseline = Some("b".into());
        assert_eq!(members(&study, "ro")[0], [1]);
    }
}
