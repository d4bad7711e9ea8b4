//! Checks the real output of compilers and of GNU as.

use std::process::Command;

use verify::{Cause, Options};

use crate::workshop::{Workshop, rules};

pub const PROGRAM: &str = include_str!("program.c");
const FORMS: [&str; 6] = [
    "-c",
    "-fPIE -pie",
    "-fno-pie -no-pie",
    "-fPIE -pie -s",
    "-fno-pie -no-pie -s",
    "-fPIC -shared -Wl,-Bsymbolic",
];

fn build(flags: &str) -> Workshop {
    let workshop = Workshop::new();
    workshop.write("p.c", PROGRAM).run(&format!("cc -O2 -fcf-protection=none p.c -o p {flags}"));
    workshop
}

#[test]
fn plain_code_meets_no_policy_and_every_label_is_explained() {
    for form in FORMS {
        let workshop = build(form);
        let survey = verify::survey(&workshop.path("p"), &Options::default()).unwrap();
        assert_eq!(survey.policies.len(), 10);
        for standing in survey.policies {
            assert!(!standing.met);
            assert_eq!(standing.findings, workshop.check("p", standing.policy).findings.len(), "{form}");
        }
        let report = workshop.check("p", "strict");
        let causes: Vec<_> =
            report.findings.iter().flat_map(|finding| &finding.path).map(|step| step.cause).collect();
        assert!(causes.contains(&Cause::IndirectLabel) && !causes.contains(&Cause::UnknownEntry), "{form}");
        assert!(!rules(&report).contains("undecoded"), "{form}");
    }
}

#[test]
fn the_options_of_gcc_and_gnu_as_verify_clean() {
    let macros = Command::new("cc").args(["-dM", "-E", "-xc", "/dev/null"]).output().unwrap().stdout;
    let is_clang = String::from_utf8_lossy(&macros).contains("__clang__");
    let options: &[_] = if is_clang {
        &[("retpoline", "-mretpoline"), ("lvi-cfi", "-mlvi-cfi")]
    } else {
        &[
            ("retpoline+return-thunk", "-mindirect-branch=thunk -mfunction-return=thunk"),
            ("retpoline+return-thunk", "-mindirect-branch=thunk-inline -mfunction-return=thunk-inline"),
            ("lvi-cfi", "-mindirect-branch-register -Wa,-mlfence-before-indirect-branch=all"),
        ]
    };
    for (policy, flags) in options {
        for form in FORMS {
            assert_eq!(rules(&build(&format!("{flags} {form}")).check("p", policy)), "", "{flags} {form}");
        }
    }
}

#[test]
fn findings_have_source_lines() {
    for flags in ["-g", "-g -c", "-gdwarf-4 -c -ffunction-sections", "-g -gz"] {
        let report = build(flags).check("p", "sls");
        let source =
            report.findings.iter().find(|finding| finding.symbol == "twice").unwrap().source.clone().unwrap();
        assert_eq!((source.file.ends_with("p.c"), source.line), (true, 5), "{flags}");
    }
}
