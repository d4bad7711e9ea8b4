//! Machine-wide changes, made to a real Debian kernel under emulation and never to the machine that runs
//! the tests.

use crate::support::Sandbox;

#[test]
fn smt_is_switched_proved_and_always_put_back() {
    let ran = Sandbox::new().sh("$ROOT/tests/system/guest/boot $ROOT/tests/system/guest/smt").exits(0);
    let checks = include_str!("guest/smt").lines().filter(|line| line.starts_with("check ")).count();
    assert_eq!(ran.stdout.matches("passed: ").count(), checks, "{}", ran.stdout);
}
