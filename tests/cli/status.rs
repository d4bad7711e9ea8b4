//! `spectax status`

use std::fs;

use crate::support::{Sandbox, named};

#[test]
fn reports_every_file_of_this_machine_word_for_word() {
    let status = Sandbox::new().spectax("status --format json").exits(0).json();
    let files: Vec<_> = fs::read_dir("/sys/devices/system/cpu/vulnerabilities")
        .into_iter()
        .flatten()
        .map(Result::unwrap)
        .collect();
    assert_eq!(status["vulnerabilities"].as_array().unwrap().len(), files.len());
    for file in files {
        let entry = named(&status["vulnerabilities"], file.file_name().to_str().unwrap());
        assert_eq!(entry["raw"], fs::read_to_string(file.path()).unwrap().trim());
    }
    assert_eq!(status["kernel"], fs::read_to_string("/proc/sys/kernel/osrelease").unwrap().trim());
}

#[test]
fn explains_a_capture_from_a_file_or_a_pipe() {
    let sandbox = Sandbox::new();
    let utf16 = "\u{feff}meltdown:Mitigation: PTI\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    sandbox.write("capture", Vec::from_iter(utf16));
    let shown = sandbox.spectax("status --from capture").exits(0);
    let shown = shown
        .says("mitigated")
        .says("page table isolation")
        .says("CVE-2017-5754")
        .says("the kernel from programs");
    assert_eq!(sandbox.spectax("status --from - < capture").stdout, shown.stdout);
}

#[test]
fn nagios_follows_the_worst_state() {
    let sandbox = Sandbox::new();
    for (lines, code, word) in [
        ("meltdown:Mitigation: PTI", 0, "OK"),
        ("mds:Mitigation: Clear CPU buffers; SMT vulnerable", 1, "WARNING"),
        ("meltdown:Vulnerable\nnew_flaw:Not affected", 2, "CRITICAL"),
        ("meltdown:Not affected\nnew_flaw:Not affected", 3, "UNKNOWN"),
        ("no capture at all", 3, "UNKNOWN"),
    ] {
        sandbox.write("capture", lines);
        sandbox
            .spectax("status --from capture --format nagios")
            .exits(code)
            .says(&format!("SPECTAX {word} - "));
    }
    sandbox.spectax("status --from capture").exits(2).says("found no vulnerability lines");
    sandbox.spectax("status --format nagios --mistake").exits(3).says("SPECTAX UNKNOWN");
    sandbox.spectax("status --format Nagios --mistake").exits(3).says("SPECTAX UNKNOWN");
    sandbox.spectax("plan --mistake -- echo nagios").exits(2).says("unexpected argument");
    sandbox.spectax("status --from /dev/zero").exits(2).says("limit of 1 MiB");
}

#[test]
fn captured_text_stays_text() {
    let sandbox = Sandbox::new();
    sandbox.write("capture", "meltdown:Mitigation: \"a\\b\" | x=1 \x1b]0;title\x07\u{9b}2J\n");
    for format in ["text", "prometheus", "nagios"] {
        let shown = sandbox.spectax(&format!("status --from capture --format {format}")).stdout;
        assert!(!shown.contains(|c: char| c.is_control() && c != '\n'), "{shown:?}");
    }
    sandbox.spectax("status --from capture --format prometheus").says(r#"raw="Mitigation: \"a\\b\" | x=1"#);
    assert_eq!(sandbox.spectax("status --from capture --format nagios").stdout.matches('|').count(), 1);
}
