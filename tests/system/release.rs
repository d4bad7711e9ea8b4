//! The Debian package, made of the binary under test. `scripts/try-release` tries the builds themselves.

use crate::support::{SPECTAX, Sandbox};

#[test]
fn the_package_holds_a_working_program_with_its_manual_and_completions() {
    let sandbox = Sandbox::new();
    // Compressing the package is no part of the test, and slow.
    sandbox.sh(&format!("DPKG_DEB_COMPRESSOR_TYPE=none \"$ROOT/scripts/package\" dist '{SPECTAX}'")).exits(0);
    sandbox
        .sh("cd dist && sha256sum -c SHA256SUMS && dpkg-deb -f *.deb Version")
        .exits(0)
        .says(env!("CARGO_PKG_VERSION"));
    sandbox.sh("dpkg-deb -R dist/*.deb root && cd root && md5sum --quiet -c DEBIAN/md5sums").exits(0);
    sandbox.sh("root/usr/bin/spectax run --rounds 1 -- true").exits(0);

    let manual = |page: &str| {
        sandbox.sh(&format!("zcat root/usr/share/man/man1/{page}.1.gz | groff -man -Tascii -P-cbou")).exits(0)
    };
    assert!(!manual("spectax").says("spectax-advise(1)").stdout.contains("spectax-agent"));
    manual("spectax-report").says("--budget");

    let complete = "source root/usr/share/bash-completion/completions/spectax
        COMP_WORDS=(spectax advise --protect cross) COMP_CWORD=3
        _spectax spectax cross --protect; echo \"${COMPREPLY[@]}\"";
    sandbox.write("complete", complete);
    assert_eq!(sandbox.sh("bash complete").exits(0).stdout, "cross-thread\n");
}
