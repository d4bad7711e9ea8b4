//! `advise`, and `report --budget`.

use serde_json::{Value, json};

use crate::support::results::Results;
use crate::support::{assert_near, named};

#[track_caller]
fn advised(results: &Results, options: &str, code: i32) -> Value {
    results.saved().spectax(&format!("advise out.jsonl --format json {options}")).exits(code).json()
}

#[test]
fn by_default_nothing_is_given_up() {
    let results = Results::skylake(&["a", "b"]);
    let advice = advised(&results, "", 0)["advice"].clone();
    assert_eq!(
        [&advice["config"], &advice["boot"], &advice["gives_up"]],
        [&json!("stuff"), &json!("retbleed=stuff"), &json!([])]
    );
    ["ratio", "low", "high"].iter().for_each(|key| assert_near(&advice[key], 1.04));
    let ran = results
        .saved()
        .spectax("advise out.jsonl")
        .says("Use `stuff`. Against `current`, it is 4.0% faster (95% interval");
    ran.says("boot with retbleed=stuff")
        .says("inside one process")
        .says("`no-pti` gives up protection against Meltdown");
}

#[test]
fn boundaries_that_are_not_asked_for_may_be_given_up() {
    let results = Results::skylake(&["a"]);
    let advice = advised(&results, "--protect user-kernel", 0)["advice"].clone();
    assert_eq!(advice["config"], "no-vmscape");
    assert_eq!(
        advice["gives_up"],
        json!([{"name": "vmscape", "title": "VMScape", "boundaries": ["guest-host"], "state": "vulnerable"}])
    );
    assert_eq!(advised(&results, "--protect guest-host", 0)["advice"]["config"], "no-pti");
    assert_eq!(advised(&results, "--protect user-kernel,GUEST-HOST", 0)["advice"]["config"], "stuff");
    results.saved().spectax("advise out.jsonl --protect kernel").exits(2).says("user-kernel");
}

#[test]
fn one_open_hole_does_not_make_the_others_free() {
    let mut results = Results::skylake(&["a"]);
    results.header["machine"]["vulnerabilities"]["mds"] = json!("Vulnerable; SMT vulnerable");
    assert_eq!(advised(&results, "", 0)["advice"]["config"], "stuff");
    let advice = advised(&results, "--protect user-kernel", 1)["advice"].clone();
    assert_eq!((&advice["config"], &advice["unprotected"][0]["name"]), (&json!("no-vmscape"), &json!("mds")));
}

#[test]
fn partial_and_optional_protection_count_as_something_to_lose() {
    for (flaw, now, faster) in [
        (
            "spectre_v2",
            "Mitigation: Retpolines; BHI: Vulnerable",
            "Vulnerable; IBPB: disabled; STIBP: disabled; BHI: Vulnerable",
        ),
        (
            "spectre_v2",
            "Mitigation: IBRS; IBPB: conditional; STIBP: conditional",
            "Mitigation: IBRS; IBPB: conditional; STIBP: disabled",
        ),
        ("spec_store_bypass", "Mitigation: Speculative Store Bypass disabled via prctl", "Vulnerable"),
        (
            "mds",
            "Vulnerable: Clear CPU buffers attempted, no microcode; SMT vulnerable",
            "Vulnerable; SMT vulnerable",
        ),
        (
            "mds",
            "Mitigation: Clear CPU buffers; SMT disabled",
            "Mitigation: Clear CPU buffers; SMT vulnerable",
        ),
        ("meltdown", "Mitigation: PTI", "Mitigation: something new"),
        (
            "spectre_v2",
            "DragonFly: machdep.spectre_mitigation=IBRS IBPB",
            "DragonFly: machdep.spectre_mitigation=IBRS",
        ),
        ("next_years_flaw", "Mitigation: this", "Vulnerable"),
        ("vmscape", "Mitigation: IBPB on VMEXIT", ""),
    ] {
        let mut results = Results::new(&["a"]).with(json!({"name": "current"}), &[], &[1.0]).with(
            json!({"name": "faster", "boot": "x"}),
            &[(flaw, faster)],
            &[1.5],
        );
        results.header["machine"]["vulnerabilities"][flaw] = json!(now);
        let advice = advised(&results, "", 0);
        assert_eq!(
            [&advice["advice"]["config"], &advice["advice"]["setting"]],
            [&json!("current"), &Value::Null],
            "{now}"
        );
    }
}

#[test]
fn smt_and_a_programs_own_hardening_are_protection_too() {
    let mut results = Results::new(&["a"]).with(json!({"name": "current"}), &[], &[1.0]).with(
        json!({"name": "smt", "smt": true}),
        &[],
        &[1.5],
    );
    results.observed[0]["state"]["smt"] = json!(false);
    assert_eq!(advised(&results, "", 0)["advice"]["config"], "current");
    let advice = advised(&results, "--protect user-kernel", 0)["advice"].clone();
    assert_eq!(named(&advice["gives_up"], "spectre_v2")["boundaries"], json!(["cross-thread"]));

    let built = Results::new(&["a"])
        .with(json!({"name": "lvi", "harden": "lvi"}), &[], &[1.0])
        .with(json!({"name": "strict", "harden": "strict"}), &[], &[1.1])
        .with(json!({"name": "plain"}), &[], &[3.0]);
    assert_eq!(advised(&built, "", 0)["advice"]["config"], "strict");
}

#[test]
fn an_unprotected_machine_is_advised_to_get_slower() {
    let results = Results::new(&["a"])
        .with(json!({"name": "current"}), &[("meltdown", "Vulnerable")], &[1.0])
        .with(json!({"name": "default", "boot": ""}), &[], &[0.8]);
    results
        .saved()
        .spectax("advise out.jsonl --protect user-kernel")
        .exits(0)
        .says("Use `default`. Against `current`, it is 20% slower");
}

#[test]
fn doubtful_results_give_no_advice() {
    let refused = |change: &dyn Fn(&mut Results), options: &str, why: &str| {
        let mut results = Results::skylake(&["a"]);
        change(&mut results);
        let advice = advised(&results, options, 1);
        assert!(advice["advice"].is_null() && advice["reason"].as_str().unwrap().contains(why), "{advice:#}");
    };
    let guest = |results: &mut Results| results.header["study"]["target"] = json!({"kind": "qemu"});
    refused(&|results| results.header["machine"]["emulated"] = json!(true), "--guest", "emulated");
    refused(&guest, "", "say nothing of its host");
    refused(&guest, "--guest --protect guest-host", "a host's to protect");
    refused(&|results| results.noise = 0.1, "", "whether `stuff` is faster is unclear");
    refused(&|results| results.rounds = 1, "", "too few rounds");
    refused(&|results| results.observed[0]["status"] = json!("unverified"), "", "`current` is unverified");

    let mut results = Results::skylake(&["a"]);
    guest(&mut results);
    assert_eq!(advised(&results, "--guest", 0)["advice"]["config"], "stuff");
    results.observed[5]["status"] = json!("unverified");
    assert_eq!(advised(&results, "--guest", 0)["advice"]["config"], "current");

    let sandbox = results.saved();
    sandbox
        .sh("spectax report out.jsonl --format csv > table && spectax advise table")
        .exits(1)
        .says("unverified");
}

#[test]
fn a_budget_is_met_only_by_a_whole_interval_of_verified_results() {
    let plain = Results::new(&["a", "b"]).with(json!({"name": "base"}), &[], &[1.0]);
    let results = plain.clone().with(json!({"name": "new", "env": {"A": "1"}}), &[], &[1.0, 0.92]);
    let judged = |change: &dyn Fn(&mut Results), options: &str| {
        let mut results = results.clone();
        change(&mut results);
        results.saved().spectax(&format!("report out.jsonl --budget {options}"))
    };
    assert_eq!(
        judged(&|_| (), "5% --format json").exits(0).says("budget of 5% is met").json()["budget"]["met"],
        true
    );
    judged(&|_| (), "4%").exits(1).says("`new` loses 4.1%");
    judged(&|_| (), "5% --every-row").exits(1).says("`b` under `new` loses 8.0%");
    judged(&|_| (), "8% --every-row").exits(0);
    judged(&|_| (), "0.05").exits(2).says("such as 5%");
    judged(&|results| results.noise = 0.05, "5%").exits(1).says("more rounds may settle");
    judged(&|results| results.rounds = 1, "50%").exits(1).says("too few rounds");
    judged(&|results| results.header["machine"]["emulated"] = json!(true), "50%").exits(1).says("emulated");
    judged(&|results| results.header["study"]["config"][1]["manual"] = json!("x"), "50%")
        .exits(1)
        .says("`new` was not interleaved");
    for (config, status) in [(0, "unverified"), (1, "unverified"), (1, "not-applied")] {
        judged(&|results| results.observed[config]["status"] = json!(status), "50%")
            .exits(1)
            .says(&format!("` is {status}"));
    }
    plain.saved().spectax("report out.jsonl --budget 50%").exits(1).says("nothing was compared");
    let sandbox = results.saved();
    sandbox.sh("head -n -1 out.jsonl | spectax report - --budget 50%").exits(1).says("unfinished");
    sandbox
        .sh("grep -v '\"new\".*\"workload\":\"b\"}' out.jsonl | spectax report - --budget 50%")
        .exits(1)
        .says("`b` has no figures");
}

#[test]
fn switching_a_mitigation_on_exposes_nothing() {
    for (now, other) in [
        ("DragonFly: machdep.spectre_mitigation=NONE", "DragonFly: machdep.spectre_mitigation=IBPB"),
        ("Vulnerable: LFENCE", "Mitigation: Retpolines; BHI: Vulnerable"),
    ] {
        let results = Results::new(&["a"])
            .with(json!({"name": "current"}), &[("spectre_v2", now)], &[1.0])
            .with(json!({"name": "other", "boot": "x"}), &[("spectre_v2", other)], &[1.5]);
        assert_eq!(advised(&results, "", 0)["advice"]["config"], "other", "{now}");
    }
}
