//! `spectax verify`, as its users see it.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod support;

use serde_json::json;
use support::Sandbox;

/// Has `good.o`, which meets `strict`, and `bad.o`, which meets only `retpoline`.
fn files() -> Sandbox {
    let files = Sandbox::new();
    assemble(&files, "good", "f: shlq $0,(%rsp); lfence; ret");
    assemble(&files, "bad", "f: lfence\nmov (%rdi),%rax\nmov (%rax),%rax\njz 1f; 1: ret");
    files
}

fn assemble(files: &Sandbox, name: &str, text: &str) {
    files.write(&format!("{name}.s"), format!("{text}\n"));
    files.sh(&format!("as -g {name}.s -o {name}.o")).exits(0);
}

#[test]
fn the_status_tells_clean_from_findings_from_failure() {
    let files = files();
    let clean = files.spectax("verify --policy strict good.o").exits(0);
    assert_eq!(clean.stdout.lines().next(), Some("good.o: meets strict"));
    let found = files.spectax("verify --policy lvi good.o bad.o").exits(1);
    for line in
        ["f+0x6: unsettled-address: mov (%rax),%rax (", "bad.s:3)", "loaded at f+0x3: mov (%rdi),%rax"]
    {
        assert!(found.stdout.contains(line), "{}", found.stdout);
    }
    let failed = files.spectax("verify --policy lvi bad.s bad.o").exits(2);
    assert!(failed.stderr.contains("bad.s: it is not an ELF file"));
    assert!(failed.stdout.contains("bad.o: does not meet lvi"), "other files go on");
    let refused = files.spectax("verify --policy seses+skip-branches good.o").exits(2);
    assert!(refused.stderr.contains("promises nothing") && refused.stdout.is_empty());
}

#[test]
fn without_a_policy_it_tells_which_are_met() {
    let files = files();
    let run = files.spectax("verify good.o bad.o").exits(0);
    assert!(run.stdout.contains("bad.o: meets retpoline\n"), "{}", run.stdout);
    let survey = files.spectax("verify good.o --format json").json();
    assert_eq!(survey["files"][0]["policies"][0], json!({"policy": "strict", "met": true, "findings": 0}));
}

#[test]
fn json_and_sarif_hold_the_findings_of_all_files() {
    let files = files();
    let report = files.spectax("verify --policy sls good.o bad.o absent --format json").json();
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

    let sarif = files.spectax("verify --policy lvi bad.o --format sarif").json();
    let (run, result) = (&sarif["runs"][0], &sarif["runs"][0]["results"][0]);
    let rule = usize::try_from(result["ruleIndex"].as_u64().unwrap()).unwrap();
    assert_eq!(run["tool"]["driver"]["rules"][rule]["id"], result["ruleId"]);
    assert_eq!(result["locations"][0]["physicalLocation"]["region"]["startLine"], 3);
}

#[test]
fn waivers_are_listed_whether_used_or_not() {
    let run = files().spectax("verify --policy sls bad.o --waive missing-trap:f --waive g").exits(0);
    for text in ["but for 1 waived finding", "missing-trap:f (1 finding)", "the waiver g excused nothing"] {
        assert!(run.stdout.contains(text), "{}", run.stdout);
    }
}

#[test]
fn many_findings_are_counted_and_not_all_shown() {
    let files = files();
    assemble(&files, "many", ".type f,@function; f: .rept 100000; incl (%rdi); .endr; ud2");
    let run = files.spectax("verify --policy seses many.o");
    assert!(
        run.stdout.contains("unfenced-access (100000)") && run.stdout.lines().count() < 25,
        "{}",
        run.stdout
    );
    assert_eq!(files.spectax("verify --policy seses many.o --all").stdout.matches("incl").count(), 100_000);
}

#[test]
fn names_cannot_drive_the_terminal() {
    let files = files();
    let name = "\"a\x1b[2J\u{9b}\u{202e}\"";
    assemble(&files, "odd", &format!(".globl \"b\x1b\"; {name}: call {name}; incl (%rdi); ret"));
    for format in ["text", "json", "sarif"] {
        let run = files.spectax(&format!("verify --policy strict odd.o --format {format}"));
        assert!(
            run.stdout.contains("[2J") && run.stdout.is_ascii() && !run.stdout.contains('\x1b'),
            "{}",
            run.stdout
        );
    }
}

#[test]
fn the_manual_explains_every_rule() {
    let manual = include_str!("../docs/verify.md");
    assert!(verify::Rule::ALL.iter().all(|(_, name, _)| manual.contains(&format!("| `{name}` |"))));
}
