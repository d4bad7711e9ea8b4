//! The Windows build, under Wine. `scripts/other-systems` builds it and installs Wine; without them these fail.

mod prefix;
#[path = "../support/mod.rs"]
mod support;

use std::cell::RefCell;
use std::process::Stdio;

use self::prefix::{Windows, values};
use self::support::{RUN, named, statuses, wait_until};

const ABSENT: [Option<u32>; 2] = [None; 2];
const GUIDED: [Option<u32>; 2] = [Some(0x48), Some(3)];
const OFF: &str = "[[config]]\nname = 'off'\nregistry = { spectre_v2 = 'off' }\n";
const RAW: &str = "[[config]]\nname = 'raw'\nregistry = { FeatureSettingsOverride = 0x400, FeatureSettingsOverrideMask = 0x400 }\n";

#[test]
fn status_claims_nothing_that_wine_does_not_report() {
    let windows = Windows::start(ABSENT);
    let status = windows.spectax("status --format json").exits(0).json();
    let states =
        Vec::from_iter(status["vulnerabilities"].as_array().unwrap().iter().map(|flaw| &flaw["state"]));
    assert_eq!((&status["os"], states), (&"Windows".into(), vec![&"unknown".into(); 2]));
    let here = windows.sandbox.spectax("status --format json").json();
    assert_eq!([&status["cpu_id"], &status["hypervisor"]], [&here["cpu_id"], &here["hypervisor"]]);
    windows.spectax("status").exits(0).says("Kernel: Windows ");
    windows
        .spectax("plan --preset dragonfly-ibrs")
        .exits(1)
        .says("it is for DragonFly, and this machine runs Windows");
    windows.spectax("plan --preset windows-retpoline").exits(0).says("no one-shot boot").says("io-");
}

#[test]
fn a_study_runs_built_in_workloads_and_commands() {
    let windows = Windows::start(ABSENT);
    let builtins = ["syscall", "context-switch", "fork-exec", "io-disk", "memory-copy", "n-queens"];
    let listed =
        String::from_iter(builtins.map(|name| format!("[[workload]]\nbuiltin = '{name}'\ntime = 0.05\n")));
    let echo = "[[workload]]\nname = 'echo'\nrun = 'echo %N% ops/s'\nmetric = { regex = '(\\d+) ops/s', unit = 'ops/s' }\n";
    let configs = "[[config]]\nname = 'a'\nenv = { N = 4 }\n[[config]]\nname = 'b'\nenv = { N = 3 }\n";
    windows.sandbox.write("study.toml", format!("rounds = 2\n{configs}{echo}{listed}"));
    let report = windows.spectax(RUN).exits(0).json();
    assert_eq!(statuses(&report), ["verified"; 2]);
    let results = named(&report["configs"], "b")["results"].as_array().unwrap();
    support::assert_near(&results[0]["ratio"], 0.75);
    for name in builtins {
        assert!(
            results.iter().any(|result| result["workload"] == name && result["value"].as_f64() > Some(0.0)),
            "{name}"
        );
    }
}

#[test]
fn all_that_a_hung_command_started_is_ended() {
    let windows = Windows::start(ABSENT);
    windows.sandbox.write("spin.bat", "@echo x> began\r\n:again\r\n@goto again\r\n");
    windows
        .sandbox
        .write("study.toml", "[[config]]\nname = 'a'\n[[workload]]\nrun = 'cmd /c spin.bat'\ntimeout = 5\n");
    windows.spectax(RUN).exits(2).says("did not finish within 5s");
    assert!(windows.sandbox.path("began").exists());
    wait_until(|| windows.processes("spin.bat").is_empty());
}

#[test]
fn restore_puts_the_registry_back_after_a_kill() {
    for (owner, test) in [(ABSENT, [Some(1), Some(1)]), (GUIDED, [Some(0x49), Some(3)])] {
        let windows = Windows::start(owner);
        windows.sandbox.write("study.toml", format!("{OFF}{}", windows.witness()));
        windows.spectax(RUN).exits(2).says("add --yes");
        assert_eq!(windows.registry(), owner);
        windows.spectax(&format!("{RUN} --yes")).exits(0).says("The machine reboots now");
        windows.sh(&format!("kill -KILL {}", windows.processes("spectax-service").join(" "))).exits(0);
        assert!(windows.registry() == test && windows.has_service());

        windows.spectax("restore").exits(0).says("cancelled the study");
        assert_eq!(windows.registry(), owner);
        assert!(!windows.has_service_folder());
        windows.spectax("restore").exits(0).says("Nothing to restore");
        windows.restart();
        assert!(!windows.has_service());
    }
}

#[track_caller]
fn assert_unverified_and_home(windows: &Windows, owner: [Option<u32>; 2]) {
    let report = windows.sandbox.spectax("report out.jsonl --format json").exits(0).json();
    assert_eq!(statuses(&report), ["unverified", "unverified", "verified"]);
    let seen = windows.sandbox.read("seen");
    let measured = Vec::from_iter(seen.split("Memory Management\r\n").skip(1).map(values));
    assert!(measured.len() >= 3 && measured.iter().all(|values| *values == owner), "{seen}");
    assert!(windows.registry() == owner && !windows.has_service_folder());
    wait_until(|| !windows.has_service());
}

#[test]
#[ignore = "it takes minutes; run it with --ignored"]
fn a_study_of_its_own_machine_goes_on_after_each_restart() {
    let windows = Windows::start(ABSENT);
    windows.sandbox.write("study.toml", format!("rounds = 1\n{OFF}{RAW}{}", windows.witness()));
    windows.spectax(&format!("{RUN} --yes 2>> log")).exits(0);
    let booted =
        windows.serve_restarts(|| windows.sandbox.read("out.jsonl.log").contains("The results are in"));
    assert_eq!(booted, [[Some(1); 2], [Some(0x400); 2], ABSENT, ABSENT]);
    assert_unverified_and_home(&windows, ABSENT);
}

/// In the place of OpenSSH: commands go to `cmd` in the user's profile. Wine has no `tar`, so this machine's stands in.
const SSH: &str = r#"for line; do :; done
log=$PWD/log
! grep -q InitiateSystemShutdown "$log" && [ "$(wine cmd /c echo up 2> /dev/null | head -c 2)" = up ] || exit 255
cd "$WINEPREFIX"/drive_c/users/"$(id -un)" || exit
case $line in
tar*) exec $line ;;
*) exec wine cmd /c $line 2>> "$log" ;;
esac"#;

#[test]
#[ignore = "it takes minutes; run it with --ignored"]
fn a_study_from_linux_restarts_a_windows_host() {
    let windows = Windows::start(GUIDED);
    let target = format!(
        "[target]\nkind = 'ssh'\nhost = 'wine'\nagent = '{}'\nfiles = []\n",
        std::env::var("SPECTAX_TEST_EXE").unwrap()
    );
    windows.sandbox.write("study.toml", format!("rounds = 1\n{target}{OFF}{RAW}{}", windows.witness()));
    windows.sandbox.script("bin/ssh", SSH);
    let mut command = windows.command(&format!("PATH=$PWD/bin:$PATH exec spectax {RUN} --yes 2> said"));
    let controller = RefCell::new(command.stdout(Stdio::null()).spawn().unwrap());
    let booted = windows.serve_restarts(|| controller.borrow_mut().try_wait().unwrap().is_some());
    assert!(controller.into_inner().wait().unwrap().success(), "{}", windows.sandbox.read("said"));
    assert_eq!(booted, [[Some(0x49), Some(3)], [Some(0x400); 2], GUIDED, GUIDED]);
    assert_unverified_and_home(&windows, GUIDED);
    assert_eq!(windows.sh("ls -d \"$WINEPREFIX\"/drive_c/users/*/spectax-*").stdout, "");
}
