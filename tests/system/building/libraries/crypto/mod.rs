//! Cryptographic libraries with their hand-written assembly, hardened: they must compute what the plain builds do, and
//! verify with no waiver.

use crate::support::Sandbox;

/// A newer GCC than the system's, with binutils and a C library of its own.
pub const NEWER_GCC: &str = "$SPECTAX_TEST_GCC";

/// With these features masked in turn, other routines of OpenSSL's assembly run: without AVX-512 and the vector forms of
/// AES; without SHA, ADX and AVX2 too; without AVX and AES-NI too; and without SSSE3 and PCLMULQDQ too.
const OPENSSL_MASKS: [&str; 5] =
    ["~0:~0", "~0:~0x600d0230000", "~0:~0x600f02b0120", "~0x1200000000000000:0", "~0x1200020200000000:0"];

/// Builds a library under `policy`, or plainly, and returns the digests of what it computes.
fn digests(library: &str, cc: &str, policy: Option<&str>) -> Vec<String> {
    let sandbox = Sandbox::new();
    let wrapper = policy.map(|policy| format!("spectax build --policy {policy} --")).unwrap_or_default();
    sandbox
        .sh(&format!("CC={cc} {wrapper} $ROOT/tests/system/building/libraries/crypto/build {library}"))
        .exits(0);
    sandbox
        .spectax(&format!("verify --policy {} {library} lib{library}.so", policy.unwrap_or("lvi-cfi")))
        .exits(policy.map_or(1, |_| 0));
    let masks = if library == "openssl" { &OPENSSL_MASKS[..] } else { &OPENSSL_MASKS[..1] };
    let digest = |mask| {
        let printed =
            sandbox.sh(&format!("OPENSSL_ia32cap='{mask}' ./{library} 0")).exits(0).says("digest").stdout;
        printed.lines().next().unwrap().to_owned()
    };
    masks.iter().map(digest).collect()
}

fn agree(library: &str, builds: &[(&str, &str)]) {
    let expected = digests(library, "gcc", None);
    for (cc, policy) in builds {
        assert_eq!(digests(library, cc, Some(policy)), expected, "{library}, {cc}, {policy}");
        println!("{library}, {cc}, {policy}: the same results, and verified");
    }
}

#[test]
fn a_slice_of_the_grid() {
    agree("blst", &[("gcc", "strict"), ("clang-19", "retpoline")]);
    agree("secp256k1", &[(NEWER_GCC, "strict")]);
}

#[test]
#[ignore = "takes a quarter of an hour"]
fn the_whole_grid() {
    let builds = ["gcc", NEWER_GCC, "clang-19"]
        .map(|cc| ["strict", "retpoline", "mask"].map(|policy| (cc, policy)))
        .concat();
    std::thread::scope(|scope| {
        scope.spawn(|| ["blst", "secp256k1", "sodium"].iter().for_each(|library| agree(library, &builds)));
        agree("openssl", &builds);
    });
}
