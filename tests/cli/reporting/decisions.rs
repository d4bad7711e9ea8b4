//! `advise`, and `report --budget`.

use serde_json::{Value, json};

use crate::support::results::Results;
use crate::support::{ROOT, RUN, Ran, Sandbox, assert_near, named};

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
            json!({"name": "faster", "boot": ""}),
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
fn mask_stands_in_for_clangs_masks_but_not_for_fences() {
    let advice = |current: serde_json::Value, faster: serde_json::Value| {
        let results = Results::new(&["a"]).with(current, &[], &[1.0]).with(faster, &[], &[1.5]);
        advised(&results, "", 0)["advice"]["config"].clone()
    };
    let policy = |name: &str| json!({"name": name, "harden": name});
    let slh = json!({"name": "slh", "cflags": "-mllvm -x86-speculative-load-hardening"});
    assert_eq!(advice(slh.clone(), policy("mask")), "mask");
    assert_eq!(advice(policy("mask"), slh), "mask");
    assert_eq!(advice(policy("mask"), json!({"name": "plain"})), "mask");
    assert_eq!(advice(policy("mask"), policy("strict")), "strict");
    // Fences also protect the secrets that the right path has loaded.
    assert_eq!(advice(policy("branch"), policy("mask")), "branch");
    assert_eq!(advice(policy("mask+retpoline"), policy("mask")), "mask+retpoline");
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
            .with(json!({"name": "other", "boot": ""}), &[("spectre_v2", other)], &[1.5]);
        assert_eq!(advised(&results, "", 0)["advice"]["config"], "other", "{now}");
    }
}

/// A sandbox that holds one of the files in `advice/` as `out.jsonl`.
fn case(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("out.jsonl", std::fs::read(format!("{ROOT}/tests/cli/samples/advice/{name}.jsonl")).unwrap());
    sandbox
}

#[test]
fn advice_never_opens_a_boundary_that_was_asked_for() {
    for (name, protect, why) in [
        ("pti", "--protect user-user", "`no-pti` gives up protection against Meltdown [user-kernel]"),
        (
            "eibrs",
            "--protect cross-thread",
            "`retpoline` gives up protection against Spectre v2 [cross-thread]",
        ),
        ("eibrs", "--protect guest-host", "`retpoline` gives up protection against VMScape [guest-host]"),
        (
            "srso",
            "--protect user-user,guest-guest",
            "`no-srso` gives up protection against Inception (SRSO) [user-kernel, user-user, guest-host, guest-guest]",
        ),
        (
            "srso",
            "--protect user-user,guest-guest",
            "`microcode` gives up protection against Inception (SRSO) [user-kernel, guest-host]; it keeps what guards user-user and guest-guest directly",
        ),
        ("module", "", "`no-bhi` gives up protection against Spectre v2 [user-kernel, guest-host]"),
        (
            "guest-smt",
            "--protect cross-thread",
            "`no-verw` gives up protection against ZombieLoad (MDS) [every boundary]",
        ),
        ("itlb", "--protect guest-host", "`fast` gives up protection against iTLB Multihit [guest-host]"),
        ("zen5", "--protect user-kernel", "`ibpb` is no faster"),
    ] {
        let advice = case(name).spectax(&format!("advise out.jsonl --format json {protect}")).exits(0).json();
        assert_eq!(advice["advice"]["config"], "current", "{name}");
        assert!(advice["passed_over"].to_string().contains(why), "{name}: {advice:#}");
    }
}

#[test]
fn protect_widens_itself_and_says_so() {
    case("pti").spectax("advise out.jsonl --protect user-user").says("user-user needs user-kernel");
    let flushes = "Mitigation: PTE Inversion; VMX: conditional cache flushes, SMT vulnerable";
    let idle = "Mitigation: PTE Inversion";
    for (now, off) in [(flushes, "Mitigation: PTE Inversion; VMX: vulnerable"), (idle, idle)] {
        let mut results = Results::new(&["a"])
            .with(json!({"name": "current"}), &[("l1tf", now)], &[1.0])
            .with(json!({"name": "off", "boot": "l1tf=off"}), &[("l1tf", off)], &[1.5]);
        results.observed[1]["state"]["facts"] = json!({"other parameters": "l1tf=off"});
        let advice = advised(&results, "--protect guest-guest", 0);
        assert_eq!(
            [&advice["protect"], &advice["implied"]],
            [&json!(["guest-host", "guest-guest"]), &json!(["guest-host"])]
        );
        assert_eq!(advice["advice"]["config"], "current");
        assert_eq!(advised(&results, "--protect user-kernel", 0)["advice"]["config"], "off");
    }
}

#[test]
fn the_owners_parameters_count_where_a_line_hides_their_effect() {
    let hidden = [("spectre_v2", "Vulnerable: eIBRS with unprivileged eBPF")];
    let results = Results::new(&["a"]).with(json!({"name": "current"}), &hidden, &[1.0]).with(
        json!({"name": "default", "boot": ""}),
        &[hidden[0], ("retbleed", "Mitigation: Stuffing")],
        &[1.5],
    );
    for (line, wanted) in [("ro", "default"), ("ro spectre_v2_user=on", "current")] {
        let sandbox = Sandbox::new();
        sandbox.write(
            "out.jsonl",
            results.text().replace("{\"plan\":{", &format!("{{\"plan\":{{\"line\":\"{line}\",")),
        );
        assert_eq!(
            sandbox.spectax("advise out.jsonl --format json").exits(0).json()["advice"]["config"],
            wanted
        );
    }
}

#[test]
fn a_setting_of_unknown_worth_is_never_dropped_for_nothing() {
    let hardened = "-fstack-protector-all -ftrivial-auto-var-init=zero -fzero-call-used-regs=all -fstack-clash-protection -D_FORTIFY_SOURCE=2";
    let pair = |mut now: Value, mut faster: Value| {
        (now["name"], faster["name"]) = (json!("current"), json!("faster"));
        let mut results = Results::new(&["a"]).with(now, &[], &[1.0]).with(faster, &[], &[1.5]);
        results.observed[1]["state"]["facts"] = json!({"other parameters": "some"});
        results
    };
    for (now, faster, why, in_machine) in [
        (json!({"cflags": hardened}), json!({}), &*format!("dropping {hardened}"), false),
        (json!({}), json!({"cflags": "-O3 -fno-stack-protector"}), "adding -fno-stack-protector", false),
        (json!({"cc": "gcc -fcf-protection"}), json!({"cc": "gcc"}), "dropping -fcf-protection", false),
        (json!({"cc": "gcc"}), json!({"cc": "clang"}), "changing the compiler", false),
        (json!({"env": {"LDFLAGS": "-Wl,-z,now"}}), json!({}), "dropping from $LDFLAGS -Wl,-z,now", false),
        (json!({"env": {"GUARD": "1"}}), json!({}), "unsetting $GUARD", false),
        (json!({}), json!({"env": {"GLIBC_TUNABLES": "x"}}), "changing $GLIBC_TUNABLES", false),
        (json!({}), json!({"boot": "quiet init_on_alloc=0"}), "booting with init_on_alloc=0", true),
        (json!({"boot": "slab_nomerge"}), json!({"boot": ""}), "booting without slab_nomerge", true),
        (
            json!({}),
            json!({"sysctl": {"net.core.bpf_jit_harden": "0"}}),
            "changing net.core.bpf_jit_harden",
            true,
        ),
    ] {
        let results = pair(now, faster);
        let advice = advised(&results, "", 0);
        assert_eq!(advice["advice"]["config"], "current", "{why}");
        assert_eq!(advice["passed_over"], json!([format!("`faster` may give up protection by {why}")]));
        // A boundary of the kernel's does not rest on the program's own settings, but the advice still names them.
        let advice = &advised(&results, "--protect user-kernel", 0)["advice"];
        assert_eq!(advice["config"], if in_machine { "current" } else { "faster" }, "{why}");
        assert_eq!(advice["gives_up"].to_string().contains(why), !in_machine, "{why}");
    }
    for faster in [
        json!({"cflags": "-O3 -fstack-protector-all -fcf-protection"}),
        json!({"cflags": "-fstack-protector-all", "boot": "preempt=none"}),
    ] {
        let advice = &advised(&pair(json!({"cflags": "-O2 -fstack-protector-all"}), faster), "", 0)["advice"];
        assert_eq!([&advice["config"], &advice["gives_up"]], [&json!("faster"), &json!([])]);
    }
}

#[test]
fn a_slower_row_is_named_behind_a_better_mean() {
    let mut results = Results::new(&["rps", "p99"])
        .with(json!({"name": "current", "env": {"MODE": "a"}}), &[], &[1.0])
        .with(json!({"name": "cheap", "env": {"MODE": "b"}}), &[], &[1.6, 0.75]);
    results.observed[1]["state"]["env"] = json!({"MODE": "b"});
    let slower = &advised(&results, "", 0)["advice"]["slower"];
    assert_eq!((slower.as_array().unwrap().len(), &slower[0]["workload"]), (1, &json!("p99")));
    assert_near(&slower[0]["ratio"], 0.75);

    let sandbox = results.saved();
    let ran = sandbox
        .spectax("advise out.jsonl")
        .says("Use `cheap`")
        .says("`p99` is 25% slower")
        .says("changing $MODE");
    assert!(!ran.stdout.contains("nothing"), "{}", ran.stdout);
    let ran = sandbox
        .spectax("report out.jsonl --budget 5% --format json")
        .exits(0)
        .says("under `cheap`, `p99` is 25% slower");
    assert_eq!(ran.json()["budget"]["slower"][0]["workload"], "p99");
}

#[test]
fn there_is_no_advice_where_nothing_was_compared() {
    let alone = Results::new(&["a"]).with(json!({"name": "current"}), &[], &[1.0]);
    let mut unverified = alone.clone().with(json!({"name": "other", "boot": "noibrs"}), &[], &[2.0]);
    unverified.observed[1]["status"] = json!("unverified");
    for results in [alone, unverified] {
        let advice = advised(&results, "", 1);
        assert!(
            advice["advice"].is_null() && advice["reason"].as_str().unwrap().contains("nothing was compared")
        );
    }
}

#[test]
fn what_the_kernel_does_not_show_is_never_a_gain() {
    for (flaw, now, other) in [
        ("meltdown", "Vulnerable", ""),
        ("meltdown", "Vulnerable", "Mitigation: something new"),
        ("itlb_multihit", "KVM: Vulnerable", "KVM: Mitigation: VMX disabled"),
    ] {
        let mut results = Results::new(&["a"]).with(json!({"name": "current"}), &[], &[1.0]).with(
            json!({"name": "slower", "boot": ""}),
            &[(flaw, other)],
            &[0.5],
        );
        results.header["machine"]["vulnerabilities"][flaw] = json!(now);
        assert_eq!(
            advised(&results, "--protect user-kernel,guest-host", 1)["advice"]["config"],
            "current",
            "{other}"
        );
    }
}

/// Runs one of the studies in `advice/`, and advises on its results.
fn advice_after(study: &str) -> Ran {
    let sandbox = Sandbox::new();
    sandbox
        .sh(&format!("cp $ROOT/tests/cli/samples/advice/c.c . && cp $ROOT/tests/cli/samples/advice/{study}.toml study.toml"))
        .exits(0);
    sandbox.spectax(&format!("{RUN} --rounds 4")).exits(0);
    sandbox.spectax("advise out.jsonl").exits(0)
}

#[test]
fn a_real_study_keeps_its_stack_protector() {
    advice_after("advise-flags")
        .says("Keep `shipped`")
        .says("`plain` may give up protection by dropping -fstack-protector-all");
}

#[test]
fn a_real_study_names_its_slower_p99() {
    let ran = advice_after("p99").says("Use `cheap`");
    assert!(
        ran.stdout.lines().any(|line| line.contains("slower:") && line.contains("p99")),
        "{}",
        ran.stdout
    );
}

#[test]
fn a_flaw_that_the_kernel_does_not_report_counts_as_open() {
    // A Skylake without SMT, whose kernel is from before MDS.
    let mut results = Results::new(&["a"]).with(json!({"name": "current"}), &[], &[1.0]).with(
        json!({"name": "smt", "smt": true}),
        &[],
        &[1.5],
    );
    results.observed[0]["state"]["smt"] = json!(false);
    let machine = &mut results.header["machine"];
    (machine["arch"], machine["cpu_id"]) =
        (json!("x86_64"), json!("GenuineIntel family 6 model 94 stepping 3"));
    machine["vulnerabilities"] = json!({
        "meltdown": "Mitigation: PTI",
        "spectre_v1": "Mitigation: __user pointer sanitization",
        "spectre_v2": "Mitigation: Full generic retpoline, IBPB, STIBP",
    });
    let advice = advised(&results, "--protect user-kernel", 1)["advice"].clone();
    assert_eq!(named(&advice["unprotected"], "retbleed")["boundaries"], json!(["user-kernel"]));
    assert_eq!(named(&advice["gives_up"], "mds")["boundaries"], json!(["cross-thread"]));
    assert_eq!(advised(&results, "", 0)["advice"]["config"], "current");
}
