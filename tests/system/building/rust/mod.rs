//! Rust programs and libraries, built by Cargo under `spectax build`.

use crate::hardening::POLICIES;
use crate::support::{RUN, Ran, Sandbox, statuses};

/// A sandbox with a copy of the sample crate.
fn sample() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.sh("cp -r $ROOT/tests/system/building/rust/crate/. .").exits(0);
    sandbox
}

fn cargo(sandbox: &Sandbox, policy: Option<&str>, arguments: &str) -> Ran {
    let wrapper = policy.map(|policy| format!("spectax build --policy {policy} --")).unwrap_or_default();
    sandbox.sh(&format!("unset CARGO_TARGET_DIR; {wrapper} cargo {arguments}")).exits(0)
}

/// Builds with no warning, which `spectax build` would give for any code that does not verify.
fn harden(sandbox: &Sandbox, policy: &str, arguments: &str) -> Ran {
    let built = cargo(sandbox, Some(policy), arguments);
    assert!(!built.stderr.contains("warning"), "{policy}: {}", built.stderr);
    built
}

fn program_works(sandbox: &Sandbox, folder: &str) {
    sandbox.sh(&format!("{folder}/program")).exits(0).says("computed 1124");
    let panicked = sandbox.sh(&format!("RUST_BACKTRACE=1 {folder}/program a b")).exits(101);
    panicked.says("program::fails").says("at ./src/main.rs:3:5").says("at ./src/main.rs:8:");
}

fn all_outputs_work_and_verify(sandbox: &Sandbox, policy: &str, folder: &str) {
    program_works(sandbox, folder);
    let wrapper = format!("spectax cc --policy {policy} -- cc -O2 user.c");
    sandbox.sh(&format!("{wrapper} {folder}/libsample.a -o archived && ./archived")).exits(0);
    sandbox.sh(&format!("{wrapper} $PWD/{folder}/libsample.so -o shared && ./shared")).exits(0);
    let files = format!("{folder}/program {folder}/libsample.so {folder}/libsample.a archived");
    sandbox.spectax(&format!("verify --policy {policy} {files}")).exits(0);
}

#[test]
fn a_crate_is_hardened_whole_and_apart_from_its_plain_build() {
    let (sandbox, verify) = (sample(), "verify --policy strict target/release/program");
    harden(&sandbox, "strict", "build --release");
    all_outputs_work_and_verify(&sandbox, "strict", "target/release");
    sandbox.sh("nm target/release/program").says("__udivti3");
    assert!(!harden(&sandbox, "strict", "build --release").stderr.contains("Compiling"));

    cargo(&sandbox, None, "build --release");
    program_works(&sandbox, "target/release");
    sandbox.spectax(verify).exits(1);
    sandbox.sh("objdump -d target/release/program target/release/libsample.so | grep -c lfence").exits(1);
}

#[test]
fn helpers_with_a_handler_for_panics_are_hardened_too() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "remainder.rs",
        r#"fn main() { println!("{}", 7.5 % (std::env::args().count() as f64 + 1.0)) }"#,
    );
    assert_eq!(sandbox.spectax("build --policy strict -- rustc -O remainder.rs").exits(0).stderr, "");
    sandbox.sh("./remainder && nm remainder").exits(0).says("1.5").says(" fmod");
}

#[test]
fn a_study_builds_its_baseline_in_the_same_way() {
    let sandbox = Sandbox::with_study(
        r#"
        rounds = 2
        config = [{ name = "plain" }, { name = "hardened", harden = "retpoline" }]
        [[workload]]
        name = "hello"
        files."Cargo.toml" = 'package = { name = "hello", edition = "2024" }'
        files."src/main.rs" = 'fn main() { println!("hello") }'
        build = "cargo build --release --target-dir target"
        binary = "target/release/hello"
        # Without link-time optimisation, the standard library would have a codegen unit of its own.
        run = "target/release/hello && test $(readelf -sW target/release/hello | grep -c 'FILE.*-cgu') = 1"
        "#,
    );
    assert_eq!(statuses(&sandbox.spectax(RUN).exits(0).json()), ["verified", "verified"]);
}

#[test]
fn rust_that_cannot_be_hardened_is_named_or_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("one.rs", "pub fn one() -> u8 { 1 }");
    let rustc = "build --policy strict -- rustc one.rs --crate-type";
    sandbox
        .spectax(&format!("{rustc} dylib -C prefer-dynamic"))
        .exits(0)
        .says("the crate one is not hardened");
    sandbox
        .spectax(&format!("{rustc} lib --emit=obj"))
        .exits(2)
        .says("cannot harden with --emit=asm or --emit=obj");
}

#[test]
fn an_output_that_cannot_be_verified_is_named_unless_it_is_gone() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", "int main(void) { return 0; }");
    let build = |then| {
        sandbox.spectax(&format!("build --policy strict -- sh -c 'cc main.c -o program; {then}'")).exits(0)
    };
    build("truncate -s 200 program").says("cannot verify").says("may hold code that is not hardened");
    assert_eq!(build("rm program; cc main.c -o /dev/null").stderr, "");
}

#[test]
fn a_prebuilt_archive_and_go_are_named() {
    let sandbox = Sandbox::new();
    sandbox.write("old.c", "long follow(long **place) { return **place; }");
    sandbox
        .write("main.c", "long follow(long **); int main(void) { long n = 0, *p = &n; return follow(&p); }");
    sandbox.sh("cc -O2 -c old.c && ar rcs libold.a old.o").exits(0);
    let built = sandbox.spectax("build --policy strict -- cc main.c -L. -lold -o program").exits(0);
    built.says("program holds code that is not hardened, in follow").says("comes from libold.a");
    assert_eq!(sandbox.spectax("build --policy strict -- cc main.c old.c -o program").exits(0).stderr, "");

    sandbox.script("bin/go", "echo went $1");
    let build = |line| {
        sandbox
            .sh(&format!("PATH=$PWD/bin:$PATH spectax build --policy strict -- sh -c 'cc -c old.c; {line}'"))
    };
    build("go build").exits(0).says("went build").says("the code that `go` compiled is not hardened");
    assert_eq!(build("go version").exits(0).stderr, "");
}

mod the_whole_grid {
    use super::*;

    #[test]
    #[ignore = "takes several minutes"]
    fn every_policy() {
        let sandbox = sample();
        for policy in POLICIES {
            harden(&sandbox, policy, "build --release");
            all_outputs_work_and_verify(&sandbox, policy, "target/release");
        }
    }

    #[test]
    #[ignore = "takes a few minutes"]
    fn unoptimised_builds_and_tests() {
        let sandbox = sample();
        for policy in ["strict", "mask"] {
            harden(&sandbox, policy, "test --workspace").says("2 passed");
            harden(&sandbox, policy, "build");
            all_outputs_work_and_verify(&sandbox, policy, "target/debug");
        }
    }

    #[test]
    #[ignore = "takes a minute"]
    fn a_sys_crate_that_goes_around_the_wrapper_is_named() {
        let built = sample()
            .sh("NATIVE_CC=\"env PATH=$PATH cc\" spectax build --policy strict -- cargo build --release");
        built.exits(0).says("holds code that is not hardened, in follow, lookup").says("libnative.a");
    }

    /// Builds a program of `examples/rust` plainly and under each policy, and compares what `run` prints.
    fn agree(program: &str, run: &str) {
        let sandbox = Sandbox::new();
        let printed = |wrapper: &str| {
            sandbox.sh(&format!("{wrapper} $ROOT/examples/rust/build {program}")).exits(0);
            sandbox.sh(&format!("bin/{program} {run}")).exits(0).stdout
        };
        let expected = printed("");
        assert!(expected.len() > 60);
        for policy in ["strict", "mask"] {
            assert_eq!(printed(&format!("spectax build --policy {policy} --")), expected, "{policy}");
            sandbox.spectax(&format!("verify --policy {policy} bin/{program}")).exits(0);
        }
    }

    #[test]
    #[ignore = "takes a few minutes"]
    fn ring() {
        agree("ring-example", "5");
    }

    #[test]
    #[ignore = "takes several minutes"]
    fn ripgrep() {
        agree("rg", r"-i -n 'fn \w+_[a-f]|\bunsafe\b' $ROOT/crates $ROOT/docs | sort");
    }

    #[test]
    #[ignore = "takes a quarter of an hour"]
    fn spectax() {
        agree(
            "spectax",
            "verify /bin/bash && bin/spectax report $ROOT/tests/cli/samples/format-1/local.jsonl",
        );
    }
}
