//! Builds C and assembly with `$CC`, as the `cc` crate does. `$NATIVE_CC` stands for a compiler that goes around the wrapper.

use std::env::var;
use std::process::Command;

fn main() {
    let (out, cc) = (var("OUT_DIR").unwrap(), var("NATIVE_CC").or(var("CC")).unwrap_or("cc".into()));
    let here = var("CARGO_MANIFEST_DIR").unwrap();
    let line = format!(
        "{cc} -O2 -fPIC -c {here}/src/lookup.c {here}/src/follow.s && ar rcs libnative.a lookup.o follow.o"
    );
    assert!(Command::new("sh").args(["-c", &line]).current_dir(&out).status().unwrap().success());
    println!("cargo::rustc-link-search=native={out}\ncargo::rustc-link-lib=static=native");
    println!("cargo::rerun-if-env-changed=NATIVE_CC");
}
