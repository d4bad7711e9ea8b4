//! Static programs over a hardened musl, which have no boundary at all.

use crate::support::Sandbox;

#[test]
#[ignore = "takes a few minutes"]
fn the_whole_grid() {
    // Each of Lua's jobs checks its own result.
    let run = "./zlib 0 | head -n 1 && ./lua $ROOT/examples/lua/jobs.lua | cut -d: -f1";
    let build = "sh -c '$ROOT/examples/programs/build zlib && $ROOT/examples/lua/build'";
    let expected =
        Sandbox::new().sh(&format!("{build} && {run}")).exits(0).says("digest").says("trees").stdout;
    for policy in ["strict", "mask"] {
        let (sandbox, wrapper) = (Sandbox::new(), format!("spectax build --policy {policy} --"));
        sandbox
            .sh(&format!("CC=gcc {wrapper} $ROOT/examples/musl/build \"$SPECTAX_TEST_MUSL\" musl"))
            .exits(0);
        sandbox.spectax(&format!("verify --policy {policy} musl/lib/libc.a")).exits(0);
        sandbox.sh(&format!("CC=\"gcc -specs=$PWD/musl/static.specs\" {wrapper} {build}")).exits(0);
        assert_eq!(sandbox.sh(run).exits(0).stdout, expected, "{policy}");

        let report =
            sandbox.spectax(&format!("verify --policy {policy} --format json zlib lua")).exits(0).json();
        for file in [&report["files"][0], &report["files"][1]] {
            assert_eq!(file["coverage"]["boundary_bytes"], 0, "{policy}");
            assert_eq!(file["boundary"]["imports"], serde_json::json!([]), "{policy}");
        }
    }
}
