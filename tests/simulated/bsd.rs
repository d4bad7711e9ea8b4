//! DragonFly BSD in both generations, and FreeBSD.

use std::process::Stdio;

use crate::kernel::{Kernel, Kind, SPECTRE};
use crate::lab::{Lab, losses};
use crate::support::{RUN, Sandbox, named, statuses, wait_until};

crate::tests![
    the_preset_gives_the_published_matrix_on_the_kernel_of_2018,
    today_mode_2_is_never_sent_as_a_number_or_taken_for_stibp,
    a_word_that_is_accepted_and_dropped_is_not_applied,
    a_number_that_is_stored_and_ignored_is_not_applied,
    nothing_is_switched_without_a_yes,
    restore_undoes_what_a_killed_agent_left,
    freebsd_is_judged_by_its_witnesses,
    freebsd_boots_once_without_pti,
    a_preset_on_the_wrong_system_says_so,
];

const ALL: &str = "IBRS STIBP IBPB";

/// Runs the study, and makes sure that the machine is as it was afterwards.
fn run(lab: &Lab, status: i32) -> serde_json::Value {
    let before = lab.machine.kernel().sysctls;
    let report = lab.spectax(&format!("{RUN} --yes")).exits(status).json();
    assert_eq!(lab.machine.kernel().sysctls, before);
    assert!(lab.is_clean());
    report
}

fn the_preset_gives_the_published_matrix_on_the_kernel_of_2018() {
    let lab = Lab::new(Kernel::new(Kind::DragonFly2018, ALL));
    lab.study_of("dragonfly-ibrs");
    assert_eq!(
        losses(&run(&lab, 0)),
        [
            "off: unverified 0",
            "IBRS=0 IBPB=0: verified 4",
            "IBRS=0 IBPB=1: verified 16",
            "IBRS=1 IBPB=0: verified 16",
            "IBRS=1 IBPB=1: verified 25",
            "IBRS=2 IBPB=0: verified 62",
            "IBRS=2 IBPB=1: verified 64",
            "current: duplicate 16",
        ]
    );
    let study = &lab.sandbox.records("spectax")[0]["study"];
    assert_eq!(
        (&study["factor"][1]["name"], &study["config"][6]["levels"]["IBRS"]),
        (&"IBPB".into(), &"2".into())
    );
}

fn today_mode_2_is_never_sent_as_a_number_or_taken_for_stibp() {
    let intel = Lab::new(Kernel::new(Kind::DragonFly, ALL));
    let preset = "--preset dragonfly-ibrs --host lab --rounds 2";
    intel.spectax(&format!("plan {preset} -- true")).exits(0).says("only where an AMD CPU offers IBRS_AUTO");
    let report = intel.spectax(&format!("run {preset} --yes --format json -- true")).exits(0).json();
    assert_eq!(
        statuses(&report),
        ["unverified", "verified", "verified", "verified", "verified", "duplicate"]
    );
    assert_eq!(report["left_out"].to_string().matches("offers IBRS_AUTO").count(), 2);

    let amd = Lab::new(Kernel::new(Kind::DragonFly, "IBRS IBRS_AUTO STIBP IBPB"));
    amd.study_of("dragonfly-ibrs");
    assert_eq!(
        losses(&run(&amd, 0))[4..7],
        ["IBRS=1 IBPB=1: verified 25", "IBRS=2 IBPB=0: verified 62", "IBRS=2 IBPB=1: verified 64"]
    );
    assert!(amd.seen().iter().all(|kernel| !kernel.sysctls[SPECTRE].contains("STIBP")));
}

fn with_ibpb(kernel: Kernel, reason: &str) {
    let lab = Lab::new(kernel);
    lab.study(&format!("rounds = 2\n[[config]]\nname = 'a'\nsysctl = '{SPECTRE}=1'\n[[config]]\nname = 'b'\nsysctl = '{SPECTRE}=5'"));
    let report = run(&lab, 1);
    assert_eq!(losses(&report)[..2], ["a: verified 0", "b: not-applied"]);
    assert!(report["configs"][1]["reason"].as_str().unwrap().contains(reason), "{report:#}");
}

fn a_word_that_is_accepted_and_dropped_is_not_applied() {
    with_ibpb(
        Kernel::new(Kind::DragonFly, "IBRS no-support-sysctl"),
        "reads \"IBRS\", the mode in operation",
    );
}

fn a_number_that_is_stored_and_ignored_is_not_applied() {
    with_ibpb(Kernel::new(Kind::DragonFly2018, "IBRS"), "IBPB=NOSUPPORT");
}

fn nothing_is_switched_without_a_yes() {
    let lab = Lab::new(Kernel::new(Kind::DragonFly2018, ALL));
    lab.study_of("dragonfly-ibrs");
    let before = lab.machine.kernel();
    lab.spectax(RUN).exits(2).says("set machdep.meltdown_mitigation from 1 to 0").says("add --yes");
    assert_eq!(lab.machine.kernel(), before);
}

fn restore_undoes_what_a_killed_agent_left() {
    let lab = Lab::new(Kernel::new(Kind::DragonFly2018, ALL));
    lab.study(&format!("[[config]]\nname = 'a'\nsysctl = '{SPECTRE}=0'"));
    lab.hold_at(96);
    let mut controller = lab.command(&format!("{RUN} --yes")).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| lab.seen().iter().any(|kernel| kernel.sysctls[SPECTRE] == "0"));
    lab.sandbox.sh("kill -KILL $(cat machine/agent)").exits(0);
    controller.wait().unwrap();
    assert_eq!(lab.machine.kernel().sysctls[SPECTRE], "0");
    lab.spectax("restore study.toml").exits(0).says("restored machdep.spectre_mitigation=1, as read back");
    assert!(lab.machine.kernel().sysctls[SPECTRE] == "1" && lab.is_clean());
}

fn freebsd_is_judged_by_its_witnesses() {
    let lab = Lab::new(Kernel::new(Kind::FreeBsd, "IBRS"));
    lab.study(
        "rounds = 2\n[[config]]\nname = 'current'\n\
         [[config]]\nname = 'ibrs'\nsysctl = { machdep.mitigations.ibrs.disable = 0 }\n\
         [[config]]\nname = 'ssbd'\nsysctl = { hw.spec_store_bypass_disable = 1 }\n\
         [[config]]\nname = 'taa'\nsysctl = { hw.mds_disable = 1, machdep.mitigations.taa.enable = 2 }",
    );
    let report = run(&lab, 1);
    assert_eq!(
        losses(&report),
        ["current: verified 0", "ibrs: verified 10", "ssbd: not-applied", "taa: verified 0"]
    );
    assert!(
        named(&report["configs"], "ssbd")["reason"].as_str().unwrap().contains("disable_active reads \"0\"")
    );
}

fn freebsd_boots_once_without_pti() {
    let lab = Lab::new(Kernel::new(Kind::FreeBsd, "IBRS"));
    lab.study(
        "rounds = 1\n[[config]]\nname = 'current'\n\
         [[config]]\nname = 'open'\nboot = 'vm.pmap.pti=0'\n\
         [[config]]\nname = 'ibrs'\nboot = 'vm.pmap.pti=0'\nsysctl = 'hw.ibrs_disable=0'",
    );
    assert_eq!(losses(&run(&lab, 0)), ["current: verified 0", "open: verified -25", "ibrs: verified -15"]);
    assert!(lab.seen().iter().all(|kernel| kernel.next_boot.is_empty()));
    assert_eq!((lab.machine.kernel().boots, lab.machine.kernel().loader), (4, Vec::new()));
}

fn a_preset_on_the_wrong_system_says_so() {
    let here = Sandbox::new();
    for (preset, system) in [("windows-retpoline", "Windows"), ("dragonfly-ibrs", "DragonFly")] {
        let why = format!("cannot run here: it is for {system}, and this machine runs Linux");
        here.spectax(&format!("plan --preset {preset} --out {preset}.toml")).exits(1).says(&why);
        here.spectax(&format!("run {preset}.toml --yes")).exits(2).says(&why);
    }
    assert_eq!(here.sh("ls *.jsonl").code, Some(2));
    let lab = Lab::new(Kernel::new(Kind::FreeBsd, ""));
    lab.spectax("plan --preset zen2-retbleed --host lab -- true")
        .exits(1)
        .says("it is for Linux, and this machine runs FreeBSD");
}
