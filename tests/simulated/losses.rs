//! Boots and workloads that take a machine away.

use std::fs;

use crate::controller::START;
use crate::kernel::{Kernel, Kind};
use crate::lab::{Lab, WORKLOAD, losses};
use crate::support::{RUN, wait_until};
use crate::windows::{OFF, assert_home};

crate::tests![
    a_boot_that_cannot_be_reached_is_given_up_the_second_time,
    a_workload_that_crashes_its_own_machine_twice_is_given_up
];

fn a_boot_that_cannot_be_reached_is_given_up_the_second_time() {
    let lab = Lab::new(Kernel::new(Kind::Windows, "IBRS"));
    lab.study(OFF);
    lab.cut_off_at(80);
    let run = || lab.spectax(&format!("{RUN} --yes"));
    for _ in 0..2 {
        run().exits(2).says("could not be reached until its deadline");
        wait_until(|| lab.is_clean());
        assert_home(&lab, [None; 2]);
    }
    let report = run().says("could not be reached in this boot, twice").json();
    assert_eq!(losses(&report), ["current: verified 0", "off: not-applied"]);
    assert_home(&lab, [None; 2]);
}

/// It works in the first round, so only the two crashes speak against it in the third.
fn a_workload_that_crashes_its_own_machine_twice_is_given_up() {
    let lab = Lab::new(Kernel::new(Kind::Windows, "IBRS"));
    let crashing = "[[workload]]\nname = 'crash'\nrun = 'cd $SIMULATED; grep -q ^80 rate || exit 0; echo >> runs; \
        test $(wc -l < runs) -le 2 || { touch restart; sleep 60; }'";
    let (folder, configs) = (lab.lasting.path(), OFF.replace("rounds = 1", "rounds = 3"));
    fs::write(folder.join("study.toml"), format!("{configs}\n{WORKLOAD}{crashing}")).unwrap();
    assert!(Lab::own_program(&lab.sandbox, START).current_dir(folder).status().unwrap().success());
    wait_until(|| lab.is_clean());

    let report = lab.spectax(&format!("report {}/out.jsonl --format json", folder.display())).json();
    assert_eq!(report["complete"], true, "{report:#}");
    assert!(report.to_string().contains("the machine went down under it, twice"), "{report:#}");
    assert_eq!(lab.sandbox.read("machine/runs").lines().count(), 4);
    assert_home(&lab, [None; 2]);
}
