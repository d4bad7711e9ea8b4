//! Workloads that load a host from the controller.

use crate::kernel::{Kernel, Kind};
use crate::lab::Lab;
use crate::support::{RUN, assert_near};

crate::tests![a_load_keeps_its_variables_and_is_voided_by_what_it_prints];

fn a_load_keeps_its_variables_and_is_voided_by_what_it_prints() {
    let lab = Lab::new(Kernel::new(Kind::FreeBsd, ""));
    let load = |name: &str, rest: &str| {
        format!(
            "[[workload]]\nname = '{name}'\non = 'controller'\nmetric = {{ regex = '(\\d+) ms', unit = 'ms' }}\n{rest}\n"
        )
    };
    let loads = [
        load("good", "env.N = 7\ntime = '2s'\nrun = 'echo $((N * SPECTAX_SECONDS)) ms'"),
        load("rejected", "run = 'echo 1 ms, with errors'\nreject = 'errors'"),
        load("unexpected", "run = 'echo 1 ms'\nexpect = 'OK'"),
    ];
    lab.study(&format!("rounds = 1\n[[config]]\nname = 'a'\n{}", loads.concat()));
    assert_near(&lab.spectax(RUN).json()["configs"][0]["results"][0]["value"], 14.0);
    let sampled =
        Vec::from_iter(lab.sandbox.records("sample").into_iter().map(|sample| sample["workload"].clone()));
    assert_eq!(sampled, ["good", "work"]);
    assert_eq!(lab.sandbox.read("machine/lookups").lines().count(), 1);
}
