//! Steps that somebody does by hand, between two parts of a run.

use mitigations::{Finding, Machine};
use study::results::{Record, Step};

use crate::Error;
use crate::bench::Bench;

/// Stops the run the first time that it needs a step. The next time, checks what it can, and goes on.
pub(crate) fn ensure_done(bench: &mut Bench, instruction: &str) -> Result<(), Error> {
    let stop = |doubt| Err(Error::ByHand { instruction: instruction.to_owned(), doubt });
    let mut step = Step { instruction: instruction.to_owned(), machine: None, evidence: None };
    match bench.store.history.steps.get(instruction) {
        Some(Step { machine: Some(_), .. }) => return Ok(()),
        Some(_) => {}
        None => return bench.store.append(&Record::Step(Box::new(step))).and_then(|()| stop(None)),
    }
    let now = &bench.session.survey.machine;
    match judge(instruction, bench.store.machine(), now) {
        Finding::Missing(doubt) => return stop(Some(doubt)),
        Finding::Shown(evidence) => step.evidence = Some(evidence),
        Finding::Unseen(_) => {}
    }
    step.machine = Some(now.clone());
    bench.store.append(&Record::Step(Box::new(step)))
}

/// What a recorded step says of the configurations that need it.
pub(crate) fn finding(step: &Step) -> Finding {
    let unseen = || {
        Finding::Unseen(format!(
            "nothing that spectax can read shows that this was done: {}",
            step.instruction
        ))
    };
    step.evidence.clone().map_or_else(unseen, Finding::Shown)
}

/// An update must show in what it updates, where that can be read. Of any other step, any change is a sign.
fn judge(instruction: &str, before: &Machine, now: &Machine) -> Finding {
    let text = instruction.to_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| text.contains(word));
    let changes = now.changes_since(before);
    let updated = match () {
        () if !mentions(&["update", "upgrade", "downgrade", "flash", "install"]) => None,
        () if mentions(&["firmware", "bios", "uefi"]) => Some(("firmware", &before.firmware, &now.firmware)),
        () if mentions(&["microcode"]) => Some(("microcode", &before.microcode, &now.microcode)),
        () => None,
    };
    let version = text
        .rsplit_once(" to ")
        .and_then(|(_, rest)| rest.split([' ', ',', ';']).find(|word| word.contains(char::is_numeric)));
    let version = version.map(|version| version.trim_end_matches('.').trim_start_matches('v'));
    match updated {
        Some((what, was, Some(is))) if was.as_ref() == Some(is) => {
            Finding::Missing(format!("the {what} is still {is}"))
        }
        Some((what, _, Some(is))) if version.is_some_and(|version| !is.to_lowercase().contains(version)) => {
            Finding::Unseen(format!("the {what} is now {is}"))
        }
        Some((_, _, None)) if before.microcode == now.microcode => Finding::Unseen(String::new()),
        _ if changes.is_empty() => Finding::Unseen(String::new()),
        _ => Finding::Shown(changes.join("; ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_update_must_show() {
        let machine = |firmware: &str, microcode: &str| Machine {
            firmware: Some(firmware.to_owned()).filter(|version| !version.is_empty()),
            microcode: Some(microcode.to_owned()),
            ..Machine::default()
        };
        let update = "Update the firmware to 1.80.";
        for (instruction, before, now, wanted) in [
            (update, ("1.70", "0x1"), ("1.70", "0x1"), "Missing(\"the firmware is still 1.70"),
            (update, ("1.70", "0x1"), ("V1.80", "0x2"), "Shown(\"the firmware was \\\"1.70"),
            (update, ("1.70", "0x1"), ("1.75", "0x1"), "Unseen"),
            (update, ("", "0x1"), ("", "0x1"), "Unseen"),
            (update, ("", "0x1"), ("", "0x2"), "Shown(\"the microcode was"),
            ("Install the new microcode", ("1", "0x1"), ("2", "0x1"), "Missing(\"the microcode is still 0x1"),
            ("Switch C-states off in the BIOS", ("1", "0x1"), ("1", "0x1"), "Unseen"),
        ] {
            let finding =
                format!("{:?}", judge(instruction, &machine(before.0, before.1), &machine(now.0, now.1)));
            assert!(finding.starts_with(wanted), "{instruction} {now:?}: {finding}");
        }
    }
}
