//! The shipped workloads, against real tools and limits. `benches/workloads.rs` runs those whose tools are large.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

use serde_json::Value;

use crate::support::{RUN, Sandbox, wait_until};

fn study(names: &[&str], more: &str) -> Sandbox {
    let table = |name| format!("[[workload]]\nbuiltin = '{name}'\ntime = '400ms'\n{more}\n");
    Sandbox::with_study(&format!(
        "rounds = 1\nconfig = [{{ name = 'a' }}]\n{}",
        String::from_iter(names.iter().map(table))
    ))
}

fn metrics<'a>(report: &'a Value, workload: &str) -> Vec<&'a str> {
    let rows = report["configs"][0]["results"].as_array().unwrap().iter();
    rows.filter(|row| row["workload"] == workload).map(|row| row["metric"].as_str().unwrap()).collect()
}

/// The processes that work in a workload's folder.
fn processes(sandbox: &Sandbox) -> Vec<String> {
    let all = fs::read_dir("/proc").unwrap().flatten();
    let ours = all.filter(|entry| {
        fs::read_link(entry.path().join("cwd")).is_ok_and(|cwd| {
            cwd.starts_with(sandbox.path("")) && cwd.to_string_lossy().contains("spectax-work-")
        })
    });
    ours.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}

/// The addresses, without ports, at which they listen.
fn listening(sandbox: &Sandbox) -> BTreeSet<(String, String)> {
    let (sockets, pids) = (sandbox.sh("ss -Hlntup").exits(0).stdout, processes(sandbox));
    let ours = sockets.lines().filter(|line| pids.iter().any(|pid| line.contains(&format!("pid={pid},"))));
    let socket = |line: &str| {
        Some((
            line.split('"').nth(1)?.to_owned(),
            line.split_whitespace().nth(4)?.rsplit_once(':')?.0.to_owned(),
        ))
    };
    ours.filter_map(socket).collect()
}

fn is_tidy(sandbox: &Sandbox) -> bool {
    sandbox.sh("find . -name 'spectax-*'").stdout.is_empty() && processes(sandbox).is_empty()
}

#[test]
fn storage_tools_give_their_rows_and_leave_nothing() {
    let sandbox = study(&["fio-disk", "io-disk", "postmark", "sqlite"], "space = '64 MiB'");
    let report = sandbox.spectax(RUN).exits(0).json();
    assert_eq!(metrics(&report, "fio-disk"), metrics(&report, "io-disk"));
    assert_eq!(["fio-disk", "postmark", "sqlite"].map(|name| metrics(&report, name).len()), [8, 1, 1]);
    assert!(is_tidy(&sandbox));
}

#[test]
fn servers_listen_on_loopback_only_and_are_stopped() {
    let names = ["nginx", "redis", "postgresql", "iperf3", "sockperf-latency", "stress-ng-socket"];
    let (sandbox, done) = (study(&names, ""), AtomicBool::new(false));
    let (ran, sockets) = thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut seen = BTreeSet::new();
            while !done.load(Ordering::SeqCst) {
                seen.extend(listening(&sandbox));
                thread::sleep(std::time::Duration::from_millis(100));
            }
            seen
        });
        let ran = sandbox.spectax(RUN);
        done.store(true, Ordering::SeqCst);
        (ran, watcher.join().unwrap())
    });
    let report = ran.exits(0).json();
    assert_eq!(names.map(|name| metrics(&report, name).len()), [2, 4, 2, 1, 2, 1]);
    // stress-ng listens in a namespace of its own.
    assert!(
        sockets.len() == names.len() - 1 && sockets.iter().all(|(_, address)| address == "127.0.0.1"),
        "{sockets:?}"
    );
    assert!(is_tidy(&sandbox));
}

#[test]
fn stressors_give_their_rows() {
    let names = ["stress-ng-switch", "stress-ng-futex", "stress-ng-fork", "stress-ng-mmap"];
    let report = study(&names, "").spectax(RUN).exits(0).json();
    assert_eq!(names.map(|name| metrics(&report, name).join(" ")), ["switch", "futex", "fork", "mmap"]);
}

/// The address space holds two stacks of a gibibyte, so the third thread is refused.
#[test]
fn a_built_in_that_gets_only_some_of_its_threads_says_so() {
    let limits = "ulimit -v 2900000 && RUST_MIN_STACK=1073741824 SPECTAX_THREADS=8";
    let ran = Sandbox::new().sh(&format!("{limits} timeout 60 spectax builtin n-queens"));
    ran.exits(2).says("cannot start 8 threads");
}

#[test]
fn wireguard_and_a_drive_are_measured_in_a_guest() {
    let sandbox = study(&["wireguard", "io-disk"], "space = '8 MiB'");
    let report = sandbox
        .spectax(&format!("{RUN} --guest --accel tcg --kernel \"$SPECTAX_TEST_KERNEL\""))
        .exits(0)
        .json();
    assert_eq!(["wireguard", "io-disk"].map(|name| metrics(&report, name).len()), [1, 8]);
}

#[test]
fn servers_stop_when_all_of_spectax_is_killed() {
    for name in ["nginx", "postgresql"] {
        let sandbox = study(&[name], "");
        let mut running = sandbox.spawn(RUN);
        wait_until(|| !listening(&sandbox).is_empty());
        let kill = format!("kill -STOP {0}; kill -KILL $(cat /proc/{0}/task/*/children) {0}", running.id());
        sandbox.sh(&kill).exits(0);
        running.wait().unwrap();
        wait_until(|| listening(&sandbox).is_empty());
        wait_until(|| processes(&sandbox).is_empty());
        sandbox.spectax("restore").exits(0);
        assert!(is_tidy(&sandbox), "{name}");
    }
}

#[test]
fn builds_leave_the_users_tree_as_it_is() {
    let sandbox = study(&["compile", "make-tree"], "env = { UNITS = 4, MAKE_TREE = '.' }");
    sandbox.write("Makefile", "made:\n\techo >> $$STUDY_DIR/builds; touch made\nclean:\n\trm -f made\n");
    sandbox.write("made", "the user's");
    sandbox.spectax("run study.toml").exits(0).says("compile").says("make-tree");
    assert_eq!((sandbox.read("made").as_str(), sandbox.read("builds").len()), ("the user's", 2));
}

/// The jars are too large to fetch, so a script stands in for `java`, and prints what they do.
#[test]
fn the_jars_are_found_from_the_study() {
    let sandbox = study(
        &["dacapo", "renaissance"],
        "env = { DACAPO_JAR = 'my jars/d.jar', RENAISSANCE_JAR = 'my jars/r.jar' }",
    );
    sandbox.script("bin/java", "cat \"$2\"");
    let spectax = |arguments| sandbox.sh(&format!("PATH=$PWD/bin:$PATH spectax {arguments}"));
    spectax("plan study.toml").exits(1).says("DACAPO_JAR names no file");
    sandbox.write("my jars/d.jar", "===== DaCapo 23.11 h2 PASSED in 40 msec =====\n");
    sandbox.write(
        "my jars/r.jar",
        "====== fj-kmeans (concurrency) [default], iteration 0 completed (9.5 ms) ======\n",
    );
    let report = spectax(RUN).exits(0).json();
    assert_eq!(["dacapo", "renaissance"].map(|name| metrics(&report, name)), [["h2"], ["fj-kmeans"]]);
}
