//! One machine, written the way each tool prints it, must always read the same.

use mitigations::State::{self, *};
use mitigations::capture::{Error, parse};
use proptest::prelude::*;

const MACHINE: [(&str, &str, State); 6] = [
    ("itlb_multihit", "KVM: Mitigation: VMX disabled", Mitigated),
    ("mds", "Mitigation: Clear CPU buffers; SMT vulnerable", Partial),
    ("meltdown", "Vulnerable", Vulnerable),
    ("new_flaw", "Not affected", Unknown),
    (
        "spectre_v2",
        "Mitigation: Enhanced IBRS + Retpolines; IBPB: conditional; BHI: Vulnerable, KVM: SW loop",
        Partial,
    ),
    ("tsx_async_abort", "Not affected", NotAffected),
];

fn each(line: impl Fn(&str, &str) -> String, separator: &str) -> String {
    MACHINE.map(|(name, raw, _)| line(name, raw)).join(separator)
}

fn label(name: &str) -> String {
    format!("{}{}:", name[..1].to_uppercase(), name[1..].replace('_', " "))
}

fn lscpu(raw: &str) -> String {
    raw.strip_prefix("Mitigation:").map_or(raw.into(), |rest| format!("Mitigation;{}", rest.replace(':', "")))
}

fn tree(width: usize) -> String {
    let row = |name: &str, raw: &str| {
        let text = lscpu(raw);
        let pieces: Vec<_> = text.as_bytes().chunks(width).map(String::from_utf8_lossy).collect();
        format!("  {:20}{}", label(name), pieces.join(&format!("\n{:22}", "")))
    };
    format!("Vendor ID:            X\n  Model name:         Chip\nVulnerabilities:\n{}\n", each(row, "\n"))
}

fn forms() -> Vec<String> {
    let folder = "/sys/devices/system/cpu/vulnerabilities";
    let phoronix = |name: &str, raw: &str| {
        format!(
            "{name}: {}",
            raw.replace("Mitigation: ", "Mitigation of ").replace(',', "").replace("CPU ", "")
        )
    };
    let node = |prefix: &'static str| {
        move |name: &str, raw: &str| {
            format!(r#"{{"field": "{prefix}{}", "data": "{}"}}"#, label(name), lscpu(raw))
        }
    };
    vec![
        each(|name, raw| format!("{folder}/{name}:{raw}"), "\n"),
        each(|name, raw| format!("{folder}/{name} {raw}"), "\n"),
        each(|name, raw| format!("{folder}/{name}\n{raw}"), "\n"),
        each(|name, raw| format!("{name}:{raw}"), "\n"),
        each(|name, raw| format!("./{name}:1:{raw}"), "\n"),
        each(|name, raw| format!("\x1b[35m\x1b[K{folder}/{name}\x1b[m\x1b[K\x1b[36m:\x1b[m{raw}"), "\n"),
        each(|name, raw| format!("==> {folder}/{name} <==\n{raw}"), "\n\n"),
        each(|name, raw| format!("Vulnerability {:20}{}", label(name), lscpu(raw)), "\n"),
        tree(33),
        format!(r#"{{"lscpu": [{}]}}"#, each(node("Vulnerability "), ",\n")),
        format!(
            r#"{{ "lscpu": [{{"field": "Vulnerabilities:", "data": null, "children": [{}]}}]}}"#,
            each(node(""), ",")
        ),
        format!("Security: SELinux + {}", each(phoronix, " + ")),
        format!("    Security:    {}", each(phoronix, "\n                 + ")),
        format!("- {}", each(phoronix, " + ")),
    ]
}

#[track_caller]
fn reads_right(text: &str) {
    let status = parse(text).unwrap_or_else(|error| panic!("{error}\n{text}")).status();
    let found: Vec<_> = status.iter().map(|read| (read.name.as_str(), read.state)).collect();
    assert_eq!(found, MACHINE.map(|(name, _, state)| (name, state)), "{text}");
}

#[test]
fn every_form_reads_the_same_however_it_was_pasted() {
    for form in forms() {
        reads_right(&form);
        reads_right(&form.replace('\n', "\r\n"));
        reads_right(&form.lines().map(|line| format!("> {line}\n")).collect::<String>());
        reads_right(&form.lines().map(|line| format!("    {}\n", line.trim_end())).collect::<String>());
        reads_right(&format!(
            "Note: my laptop\n```\nme@box:~$ grep . vulnerabilities/*\n{form}\nme@box:~$\n```\n"
        ));
    }
}

#[test]
fn lscpu_describes_the_cpu() {
    let text = "Architecture: x86_64\nCPU(s): 8\nVendor ID: AuthenticAMD\nBIOS Model name: none\nModel name: Ryzen\n\
                CPU family: 23\nThread(s) per core: 2\nHypervisor vendor: KVM\nVulnerability Mds: Not affected\n";
    let machine = parse(text).unwrap();
    assert_eq!(
        (machine.cpu.as_deref(), machine.cpu_id.as_deref()),
        (Some("Ryzen"), Some("AuthenticAMD family 23"))
    );
    assert_eq!(
        (machine.cpus, machine.smt.active, machine.hypervisor.as_deref()),
        (Some(8), Some(true), Some("KVM"))
    );
}

#[test]
fn a_translated_lscpu_is_read_by_the_names_it_keeps() {
    let machine = parse("Vulnérabilité Spectre v1 :   Mitigation; __user pointer sanitization\n").unwrap();
    assert_eq!(machine.status()[0].state, Mitigated);
}

#[test]
fn a_wrapped_line_is_put_together_again() {
    for text in [
        "Vulnerability Spec store bypass: Mitigation; Speculative Store Bypass disabled\nvia prctl and seccomp\n",
        "Security: mds: Mitigation of Clear buffers;\nSMT vulnerable + meltdown: Not affected\n",
        "l1tf:Mitigation: PTE Inversion; VMX: conditional cache flushes, SMT vulne\nrable\n",
    ] {
        assert_eq!(parse(text).unwrap().status()[0].state, Partial, "{text}");
    }
}

#[test]
fn what_cannot_be_read_says_why() {
    assert_eq!(parse("hello\n"), Err(Error::Empty));
    assert!(matches!(parse("meltdown:Vulnerable\nmeltdown:Mitigation: PTI\n"), Err(Error::Conflict { .. })));
    assert!(matches!(parse(r#"{"lscpu": [{"field": "Vulnerability Mds:", "da"#), Err(Error::Json(_))));
}

proptest! {
    #[test]
    fn a_tree_of_any_width_gives_back_its_text(width in 8..100_usize) {
        let machine = parse(&tree(width)).unwrap();
        for (name, raw, _) in MACHINE {
            prop_assert_eq!(&machine.vulnerabilities[name], &lscpu(raw));
        }
    }

    #[test]
    fn a_line_that_mail_has_wrapped_is_never_safer(form in prop::sample::select(forms()), at: prop::sample::Index) {
        let spaces: Vec<usize> = form.match_indices(' ').map(|(at, _)| at).collect();
        let (before, after) = form.split_at(*at.get(&spaces));
        for read in parse(&format!("{before}\n{}", &after[1..])).map(|machine| machine.status()).unwrap_or_default() {
            let truth = MACHINE.iter().find(|(name, ..)| *name == read.name).map_or(Unknown, |flaw| flaw.2);
            prop_assert!(read.state == truth || read.state == Unknown, "{:?}", read);
        }
    }

    #[test]
    fn extra_words_are_never_safe(form in prop::sample::select(forms()), word in "[g-z]{3,9}") {
        let machine = parse(&form.replace("VMX disabled", &format!("VMX disabled {word}"))).unwrap();
        prop_assert_eq!(machine.status()[0].state, Unknown);
    }

    #[test]
    fn damage_never_hides_an_open_hole(form in prop::sample::select(forms()), at: prop::sample::Index, junk in "\\PC{0,4}") {
        let (before, after) = form.split_at(at.index(form.len()));
        for read in parse(&format!("{before}{junk}{after}")).map(|machine| machine.status()).unwrap_or_default() {
            prop_assert!(read.name != "meltdown" || matches!(read.state, Vulnerable | Unknown));
        }
    }
}
