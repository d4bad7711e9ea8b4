//! Sysctls, one of which only root can read, switched on a real kernel in a guest.

use crate::guest::study;
use crate::support::{RUN, statuses};

#[test]
fn a_sysctl_is_read_back_and_reaches_the_workload() {
    let configs = [
        ("a", "vm.swappiness = 40"),
        ("b", "vm.swappiness = 30, net.core.bpf_jit_harden = 2"),
        ("c", ""),
        ("d", "net.core.bpf_jit_harden = 9"),
    ];
    let configs =
        configs.map(|(name, sysctl)| format!("[[config]]\nname = '{name}'\nsysctl = {{ {sysctl} }}\n"));
    let workload =
        "[[workload]]\nrun = 'cat /proc/sys/vm/swappiness'\nmetric = { regex = '(\\d+)', unit = 'ops/s' }";
    let report = study("kernel", "cpu = 'Skylake-Client'", &(configs.concat() + workload))
        .spectax(RUN)
        .exits(1)
        .json();
    assert_eq!(statuses(&report), ["verified", "verified", "verified", "not-applied"], "{report:#}");
    // The third has the kernel's own value again.
    assert_eq!(
        [0, 1, 2].map(|config| report["configs"][config]["results"][0]["value"].as_f64().unwrap().round()),
        [40.0, 30.0, 60.0]
    );
    assert!(report["configs"][3]["reason"].as_str().unwrap().contains("Invalid argument"));
}
