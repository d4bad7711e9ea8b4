//! `spectax verify`, as its users see it.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

struct Files(TempDir);

struct Run {
    status: i32,
    out: String,
    err: String,
}

impl Files {
    /// Has `good.o`, which meets `strict`, and `bad.o`, which meets only `retpoline`.
    fn new() -> Self {
        let files = Self(TempDir::new().unwrap());
        files.assemble("good", "f: shlq $0,(%rsp); lfence; ret");
        files.assemble("bad", "f: lfence\nmov (%rdi),%rax\nmov (%rax),%rax\njz 1f; 1: ret");
        files
    }

    fn assemble(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(format!("{name}.s")), format!("{text}\n")).unwrap();
        let arguments = ["-g", &format!("{name}.s"), "-o", &format!("{name}.o")];
        assert!(Command::new("as").args(arguments).current_dir(&self.0).status().unwrap().success());
    }

    fn verify(&self, arguments: &str) -> Run {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spectax"));
        let output = command.arg("verify").args(arguments.split(' ')).current_dir(&self.0).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { status: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }
}

impl Run {
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

#[test]
fn the_status_tells_clean_from_findings_from_failure() {
    let files = Files::new();
    let clean = files.verify("--policy strict good.o");
    assert_eq!((clean.status, clean.out.lines().next()), (0, Some("good.o: meets strict")));
    let found = files.verify("--policy lvi good.o bad.o");
    assert_eq!(found.status, 1);
    for line in
        ["f+0x6: unsettled-address: mov (%rax),%rax (", "bad.s:3)", "loaded at f+0x3: mov (%rdi),%rax"]
    {
        assert!(found.out.contains(line), "{}", found.out);
    }
    let failed = files.verify("--policy lvi bad.s bad.o");
    assert!(failed.status == 2 && failed.err.contains("bad.s: it is not an ELF file"));
    assert!(failed.out.contains("bad.o: does not meet lvi"), "other files go on");
    let refused = files.verify("--policy seses+skip-branches good.o");
    assert!(refused.status == 2 && refused.err.contains("promises nothing") && refused.out.is_empty());
}

#[test]
fn without_a_policy_it_tells_which_are_met() {
    let files = Files::new();
    let run = files.verify("good.o bad.o");
    assert!(run.status == 0 && run.out.contains("bad.o: meets retpoline\n"), "{}", run.out);
    let survey = files.verify("good.o --format json").json();
    assert_eq!(survey["files"][0]["policies"][0], json!({"policy": "strict", "met": true, "findings": 0}));
}

#[test]
fn json_and_sarif_hold_the_findings_of_all_files() {
    let files = Files::new();
    let report = files.verify("--policy sls good.o bad.o absent --format json").json();
    let places: Vec<_> = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["file"], it["rule"], it["symbol"], it["offset"]]))
        .collect();
    assert_eq!(
        json!(places),
        json!([["good.o", "missing-trap", "f", 8], ["bad.o", "missing-trap", "f", 11]])
    );
    assert!(report["errors"][0].as_str().unwrap().contains("absent"));

    let sarif = files.verify("--policy lvi bad.o --format sarif").json();
    let (run, result) = (&sarif["runs"][0], &sarif["runs"][0]["results"][0]);
    let rule = usize::try_from(result["ruleIndex"].as_u64().unwrap()).unwrap();
    assert_eq!(run["tool"]["driver"]["rules"][rule]["id"], result["ruleId"]);
    assert_eq!(result["locations"][0]["physicalLocation"]["region"]["startLine"], 3);
}

#[test]
fn waivers_are_listed_whether_used_or_not() {
    let run = Files::new().verify("--policy sls bad.o --waive missing-trap:f --waive g");
    assert_eq!(run.status, 0);
    for text in ["but for 1 waived finding", "missing-trap:f (1 finding)", "the waiver g excused nothing"] {
        assert!(run.out.contains(text), "{}", run.out);
    }
}

#[test]
fn many_findings_are_counted_and_not_all_shown() {
    let files = Files::new();
    files.assemble("many", ".type f,@function; f: .rept 100000; incl (%rdi); .endr; ud2");
    let run = files.verify("--policy seses many.o");
    assert!(run.out.contains("unfenced-access (100000)") && run.out.lines().count() < 25, "{}", run.out);
    assert_eq!(files.verify("--policy seses many.o --all").out.matches("incl").count(), 100_000);
}

#[test]
fn names_cannot_drive_the_terminal() {
    let files = Files::new();
    let name = "\"a\x1b[2J\u{9b}\u{202e}\"";
    files.assemble("odd", &format!(".globl \"b\x1b\"; {name}: call {name}; incl (%rdi); ret"));
    for format in ["text", "json", "sarif"] {
        let run = files.verify(&format!("--policy strict odd.o --format {format}"));
        assert!(run.out.contains("[2J") && run.out.is_ascii() && !run.out.contains('\x1b'), "{}", run.out);
    }
}

#[test]
fn the_manual_explains_every_rule() {
    let manual = include_str!("../docs/verify.md");
    assert!(verify::Rule::ALL.iter().all(|(_, name, _)| manual.contains(&format!("| `{name}` |"))));
}
