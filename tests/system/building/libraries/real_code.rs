//! Real programs, hardened: they must compute what the plain builds do, and verify clean.

use crate::support::Sandbox;

const COMPILERS: [&str; 2] = ["gcc", "clang-19"];

/// Builds a program under `policy`, or plainly, and returns what it computes.
fn result(program: &str, cc: &str, policy: Option<&str>) -> String {
    let sandbox = Sandbox::new();
    let (build, run) = match program {
        // Each job checks its own result.
        "lua" => ("lua/build".to_owned(), "./lua $ROOT/examples/lua/jobs.lua | cut -d: -f1".to_owned()),
        // With these features masked in turn, other routines of its assembly run.
        "boringssl" => {
            let masks = "~0 ~0:~0x20080120 ~0x1200000200000000:0 ~0x1200020200000000:0";
            ("programs/build boringssl".to_owned(), format!("for mask in {masks}; do OPENSSL_ia32cap=$mask ./boringssl 0 > printed || exit; head -n 1 printed; done").replace('~', "\\~"))
        }
        _ => (format!("programs/build {program}"), format!("./{program} 0 > printed && head -n 1 printed")),
    };
    let wrapper = policy.map(|policy| format!("spectax build --policy {policy} --")).unwrap_or_default();
    sandbox.sh(&format!("CC={cc} {wrapper} $ROOT/examples/{build}")).exits(0);
    sandbox
        .spectax(&format!("verify --policy {} {program}", policy.unwrap_or("lvi-cfi")))
        .exits(policy.map_or(1, |_| 0));
    sandbox.sh(&run).exits(0).stdout
}

fn agree(program: &str, builds: &[(&str, &str)]) {
    let expected = result(program, "gcc", None);
    assert!(expected.contains(if program == "lua" { "trees" } else { "digest" }));
    for (cc, policy) in builds {
        assert_eq!(result(program, cc, Some(policy)), expected, "{program}, {cc}, {policy}");
    }
}

#[test]
fn a_slice_of_the_grid() {
    agree(
        "zlib",
        &[
            ("gcc", "seses"),
            ("clang-19", "retpoline"),
            ("clang-19", "lvi"),
            ("gcc", "branch"),
            ("clang-19", "mask+retpoline"),
        ],
    );
    agree(
        "lua",
        &[
            ("clang-19", "seses"),
            ("gcc", "retpoline"),
            ("clang-19", "strict"),
            ("gcc", "lvi"),
            ("gcc", "mask"),
        ],
    );
}

#[test]
#[ignore = "takes a quarter of an hour"]
fn the_whole_grid() {
    let builds: Vec<_> = COMPILERS
        .iter()
        .flat_map(|&cc| ["seses", "retpoline", "strict", "mask", "mask+retpoline"].map(|policy| (cc, policy)))
        .collect();
    std::thread::scope(|scope| {
        scope.spawn(|| ["zlib", "lua"].iter().for_each(|program| agree(program, &builds)));
        agree("boringssl", &builds);
    });
}

#[test]
fn the_seses_preset_wants_a_boringssl_tree_and_adds_clangs_pass() {
    let sandbox = Sandbox::new();
    sandbox.spectax("run --preset seses").exits(2).says("is no BoringSSL tree");
    let plan = sandbox
        .spectax("plan --preset seses --source $($ROOT/examples/sources/locate boring-sys)/deps/boringssl");
    plan.exits(0).says("hardened by seses+skip-invariant").says("clang -mseses").says("DES-EDE3");
}

#[test]
#[ignore = "takes a minute"]
fn the_whole_grid_with_boringssls_own_benchmark() {
    let sandbox = Sandbox::new();
    sandbox.sh("CC=clang-19 CXX=clang++-19 $ROOT/examples/boringssl/build").exits(0);
    sandbox.sh("./benchmark -timeout 15 -chunks 16 -filter SHA-256").exits(0).says("SHA-256 (16 bytes)");
}
