//! The end of a plan: the command that runs exactly the study that was shown, on the same machines.

use std::path::Path;

use report::text::{Layout, Page};
use study::secrets::MASK;
use study::{ShellLine, Study, TargetKind};

use crate::arguments::study_options::Chosen;

/// `saved` is the file that `plan` has written `study` to.
pub fn write(chosen: &Chosen, study: &Study, saved: Option<&Path>, cannot_reboot: bool) -> String {
    let kind = study.target.kind;
    let reboots = match kind {
        TargetKind::Local if study.boots() => ", and reboots this machine",
        TargetKind::Ssh if study.boots() => ", and reboots each host",
        _ => "",
    };
    let sudo = kind == TargetKind::Local && study.boots() && needs_sudo();
    let run = || ShellLine::new(if sudo { "sudo spectax run" } else { "spectax run" });

    let mut page = Page::default();
    page.heading("Next");
    if cannot_reboot {
        page.paragraph("First remove the obstacle that is named above, or plan for another machine with --guest or --host.");
    }
    page.paragraph(&format!("This command runs the study{reboots}:"));
    page.verbatim("  ", &chosen.repeat(run()).to_string());
    if chosen.repeats_a_mask() {
        page.paragraph(&format!("Put your password or token back in place of {MASK}."));
    }
    match saved {
        Some(path) => {
            page.paragraph("This one runs the saved study, with your edits:");
            page.verbatim("  ", &run().path(path).to_string());
        }
        None if chosen.fixed().is_none() => {
            page.paragraph("With `--out FILE`, `plan` saves it as a study to edit.")
        }
        None => {}
    }
    format!("\n{}", page.finish())
}

/// Whether the user's own shell lacks root, even if this process has it.
fn needs_sudo() -> bool {
    cfg!(unix) && (agent::account().user != 0 || std::env::var_os("SUDO_USER").is_some())
}
