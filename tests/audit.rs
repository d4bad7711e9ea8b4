//! `spectax verify` on what others ship: folders, compressed and stripped files, and more findings than anyone reads.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod support;

use std::io::Write;

use serde_json::{Value, json};
use support::Sandbox;

const MODULE: &str = ".section .modinfo,\"a\"; .asciz \"name=m\"; .text";

/// Assembles `NAME.o`, with a function for each name and body.
fn object(files: &Sandbox, name: &str, functions: &[(&str, &str)]) {
    let source =
        functions.iter().map(|(name, body)| format!(".type \"{name}\",@function; \"{name}\": {body}\n"));
    files.write("source.s", source.collect::<String>());
    files.sh(&format!("mkdir -p \"$(dirname {name})\" && as source.s -o {name}.o")).exits(0);
}

/// The field `key` of each element of `list`.
fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|it| it[key].clone()).collect()
}

#[test]
fn a_folder_ends_in_a_table_of_files_by_policies() {
    let files = Sandbox::new();
    object(&files, "tree/deep/bad", &[("f", "call *%rax; ret")]);
    object(&files, "tree/good", &[("f", "ret; int3")]);
    object(&files, "tree/module", &[("f", &format!("{MODULE}; ud2"))]);
    files
        .sh("cd tree; echo text > README; touch empty; ln -s good.o link.o; ln -s .. deep/loop; ar rc none.a")
        .exits(0);

    let run = files.spectax("verify --policy retpoline+sls tree").exits(1);
    let table = "
retpoline  sls  file
        1    1  tree/deep/bad.o
      met  met  tree/good.o
      met  met  tree/module.o
        2    2  of 3 files meet the policy

Passed over, as neither ELF code nor archives: 3 files
";
    assert!(run.stdout.ends_with(table), "{}", run.stdout);
    assert!(
        run.stdout.starts_with("tree/deep/bad.o: does not meet") && !run.stdout.contains("good.o: meets")
    );

    let survey = files.spectax("verify tree").exits(0);
    let row = survey.stdout.lines().find(|line| line.ends_with("module.o")).unwrap();
    assert_eq!((row.matches("met").count(), row.matches("n/a").count()), (3, 7), "{row}");
    files
        .spectax("verify --policy lvi tree")
        .exits(2)
        .says("module.o: it is kernel code, to which `lvi` does not");
}

#[test]
fn a_folder_never_passes_with_code_unchecked() {
    let files = Sandbox::new();
    object(&files, "tree/good", &[("f", "ret; int3")]);
    files.spectax("verify --policy sls tree").exits(0);
    for (make, reason) in [
        ("head -c 100 tree/good.o > tree/x", "truncated"),
        ("as --32 source.s -o tree/x", "not for 64-bit"),
        ("touch tree/x.ko", "not an ELF file"),
        ("gzip < tree/good.o | head -c 90 > tree/x", "does not unpack"),
    ] {
        files.sh(&format!("rm -f tree/x*; {make}")).exits(0);
        files.spectax("verify --policy sls tree").exits(2).says(reason).says("tree/x");
    }
    files.sh("mkdir text; echo hello > text/README").exits(0);
    files.spectax("verify --policy sls tree/good.o text").exits(2).says("text: it holds no ELF file");
}

#[test]
fn the_output_is_the_same_on_any_number_of_cores() {
    let files = Sandbox::new();
    for (number, returns) in [9000, 1, 300, 5000, 0, 2].into_iter().enumerate() {
        object(&files, &format!("tree/{number}"), &[("f", &format!(".rept {returns}; ret; .endr; ud2"))]);
    }
    let run =
        |jobs| files.spectax(&format!("verify --policy return-thunk --format json -j {jobs} tree")).exits(1);
    let alone = run(1);
    assert_eq!(alone.json()["findings"].as_array().unwrap().len(), 14_303);
    assert!(alone.stdout == run(5).stdout);
}

/// A zstd frame that stores `bytes` as they are, since the tests need no `zstd` program.
fn stored_by_zstd(bytes: &[u8]) -> Vec<u8> {
    let header = u32::try_from(bytes.len() << 3 | 1).unwrap().to_le_bytes();
    [&[0x28, 0xb5, 0x2f, 0xfd, 0, 0x50], &header[..3], bytes].concat()
}

#[test]
fn compressed_files_give_the_findings_of_plain_ones() {
    let files = Sandbox::new();
    object(&files, "m", &[("f", &format!("{MODULE}; jmp __x86_return_thunk"))]);
    let plain = std::fs::read(files.path("m.o")).unwrap();
    let (first, second) = plain.split_at(100);
    // `pzstd` puts such a frame, which holds no data, before each real one.
    let skipped = vec![0x50, 0x2a, 0x4d, 0x18, 2, 0, 0, 0, 7, 7];
    files.write(
        "m.ko.zst",
        [skipped.clone(), stored_by_zstd(first), skipped, stored_by_zstd(second)].concat(),
    );
    let mut xz = lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    xz.write_all(&plain).unwrap();
    files.write("m.ko.xz", xz.finish().unwrap());
    files.sh("gzip < m.o > m.ko.gz; gzip < source.s > text.gz").exits(0);

    let report =
        files.spectax("verify --policy return-thunk --format json m.o m.ko.xz m.ko.zst m.ko.gz").json();
    assert_eq!(column(&report["findings"], "rule"), Value::from(vec!["unlisted-return"; 4]), "{report}");
    for name in ["m.ko.xz", "m.ko.zst", "m.ko.gz"] {
        files.sh(&format!("head -c -9 {name} > cut")).exits(0);
        files.spectax("verify cut").exits(2).says("truncated or corrupt");
    }
    files.spectax("verify text.gz").exits(2).says("not an ELF file");
}

#[test]
fn a_debug_file_gives_a_stripped_file_its_names_and_lines() {
    let files = Sandbox::new();
    files.write(
        "p.c",
        "static int hidden(int (*f)(void)) {\n return f() + 1;\n}\nint main(void) { return hidden(main); }\n",
    );
    let first = |options: &str| {
        let report =
            files.spectax(&format!("verify --policy retpoline --format json {options}")).exits(1).json();
        let finding = &report["findings"][0];
        (finding["symbol"].as_str().unwrap().to_owned(), finding["source"]["line"].as_u64())
    };
    let named = ("hidden".to_owned(), Some(2));
    let split = "mkdir -p far; objcopy --only-keep-debug --compress-debug-sections p far/p.debug; strip p";

    files
        .sh(&format!("cc -g -Wl,--build-id p.c -o p; {split}; cc -g -O1 -Wl,--build-id p.c -o other"))
        .exits(0);
    assert!(first("p").0.starts_with("sub_"));
    assert_eq!([first("p --debug far"), first("p --debug far/p.debug")], [named.clone(), named.clone()]);
    let wrong = files.spectax("verify --policy retpoline p --debug other").exits(1).says("no debug file");
    assert!(wrong.stdout.contains("sub_"), "another build's symbols are not used");
    files.spectax("verify p --debug p.c").exits(2).says("p.c: it is not an ELF file");
    files.spectax("verify far/p.debug").exits(2).says("--debug");

    // Without a build ID, the link's name and checksum find the file.
    files
        .sh(&format!(
            "cc -g -Wl,--build-id=none p.c -o p; {split}; objcopy --add-gnu-debuglink=far/p.debug p"
        ))
        .exits(0);
    assert_eq!(first("p --debug far"), named);
    files.sh("mv far/p.debug .").exits(0);
    assert_eq!(first("p"), named);
    files.sh("echo >> p.debug").exits(0);
    assert!(first("p").0.starts_with("sub_"));

    files
        .sh("cc -g -c -ffunction-sections p.c; ld -r --build-id p.o -o far/m.ko; strip -g far/m.ko -o m.ko")
        .exits(0);
    assert_eq!([first("m.ko"), first("m.ko --debug far")], [("hidden".to_owned(), None), named]);
}

const CPP: &str = "_ZN5space4workEPKci";
const RUST: &str = "_ZN5regex4util6search17h0123456789abcdefE";
const NEW_RUST: &str = "_RNvNtCs1234_4core3fmt5write";

#[test]
fn text_is_demangled_while_json_and_waivers_keep_the_symbols() {
    let files = Sandbox::new();
    let calls = format!("call *{RUST}(%rip); call _Znwm; ret");
    object(&files, "a", &[(CPP, &calls), (RUST, "ret"), (NEW_RUST, "ret"), ("_Zbroken", "ret")]);
    let text = files.spectax("verify --policy retpoline+sls a.o").stdout;
    for line in [
        "space::work(char const*, int)+0x0: indirect-branch: callq *regex::util::search(%rip)",
        "regex::util::search+0x0: missing-trap",
        "core::fmt::write+0x0: missing-trap",
        "_Zbroken+0x0",
        "operator new(unsigned long)",
    ] {
        assert!(text.contains(line), "{line}: {text}");
    }
    let plain = files.spectax("verify --policy retpoline+sls a.o --no-demangle").stdout;
    assert!(
        plain.contains(&format!("{CPP}+0x0: indirect-branch: callq *{RUST}")) && !plain.contains("::"),
        "{plain}"
    );
    let report = files.spectax("verify --policy sls a.o --format json --waive '_ZN5regex*'").json();
    assert_eq!(column(&report["findings"], "symbol"), json!([CPP, NEW_RUST, "_Zbroken"]));
}

#[test]
fn findings_are_summed_by_crate_member_and_folder() {
    let files = Sandbox::new();
    let returns = |count: usize| "ret; ".repeat(count);
    object(
        &files,
        "rust",
        &[(RUST, &returns(20)), (NEW_RUST, &returns(7)), (&RUST.replace("ef", "00"), "ret")],
    );
    object(&files, "plain", &[("f", &returns(3))]);
    files.sh("ar rc all.a rust.o plain.o").exits(0);
    let text = files.spectax("verify --policy sls all.a").stdout;
    let summary = "
  By origin: 28 of 31 are in Rust code, in 2 crates.
    21 in crate regex (2 symbols)
     7 in crate core (1 symbol)
     3 in member plain.o (1 symbol)
";
    assert!(text.contains(summary), "{text}");

    files.sh("mkdir -p build src/one two").exits(0);
    files.write(
        "two/inline.h",
        "static inline __attribute__((always_inline)) void run(void (*f)(void)) { f(); f(); }\n",
    );
    files.write("src/one/a.c", "#include \"../../two/inline.h\"\nvoid a(void (*f)(void)) { run(f); }\n");
    files.write("two/b.c", "void b(void (*f)(void)) { f(); }\n");
    files.sh("cd build; cc -g -fdebug-prefix-map=\"$(dirname \"$(pwd -P)\")\"=/top -shared -nostdlib ../src/one/a.c ../two/b.c -o l.so").exits(0);
    let origins =
        &files.spectax("verify --policy retpoline build/l.so --format json").json()["files"][0]["origins"];
    assert_eq!(column(origins, "name"), json!(["/top/src/one", "/top/two"]));
    assert_eq!(column(origins, "findings"), json!([2, 1]));
}

#[test]
fn only_findings_beyond_the_baseline_fail() {
    let files = Sandbox::new();
    object(&files, "v1/lib/a", &[("f.part.0", "ret; ret"), (RUST, "ret"), ("gone", "ret")]);
    object(&files, "v1/other/a", &[("g", "ret")]);
    files.spectax("verify --policy sls v1 --write-baseline known.json").exits(0).says("Recorded 5 findings");
    let check = |paths: &str| files.spectax(&format!("verify --policy sls --baseline known.json {paths}"));
    let same = check("v1").exits(0).stdout;
    assert!(same.contains("known  v1/lib/a.o") && same.contains("0  of 2 files meet"), "{same}");

    // The next version lies elsewhere, and its code has moved and has other suffixes.
    let rehashed = RUST.replace("ef", "00");
    object(&files, "v2/lib/a", &[("new", "ud2"), (&rehashed, "nop; ret"), ("f.part.7", "ret; nop; ret")]);
    object(&files, "v2/other/a", &[("g", "ret")]);
    assert!(check("v2").exits(0).stdout.contains("Fixed since the baseline: 1 finding"));
    assert!(
        check("./v2/other/a.o")
            .exits(0)
            .stdout
            .contains("does not meet sls: 0 new findings, and 1 in the baseline")
    );

    object(&files, "v2/lib/a", &[("f", "ret; ret; ret"), ("new", "ret")]);
    object(&files, "v2/third/a", &[("g", "ret")]);
    let report = check("v2 --format json").exits(1).json();
    assert_eq!(column(&report["findings"], "symbol"), json!(["f", "new", "g"]));
    assert_eq!(report["findings"][2]["file"], "v2/third/a.o");
    files.spectax("verify --policy return-thunk --baseline known.json v1").exits(1);

    files.write("known.json", format!("\u{feff}{}", files.read("known.json").replace('\n', "\r\n")));
    check("v1").exits(0);
    files.write("known.json", files.spectax("verify --policy sls v2 --format json").stdout);
    check("v2").exits(0);
    files.write("known.json", "f\n");
    check("v1").exits(2).says("cannot read the baseline known.json").says("at line");
    files.spectax("verify --policy sls v1 absent --write-baseline new.json").exits(2).says("was not written");
    files
        .spectax("verify --policy sls --write-baseline v1/lib/a.o v1/other/a.o")
        .exits(2)
        .says("is not a baseline");
    assert!(!files.path("new.json").exists());
}

#[test]
fn sarif_keeps_to_the_limit_and_explains_its_rules() {
    let files = Sandbox::new();
    object(&files, "a", &[("f", ".rept 25100; ret; int3; .endr")]);
    object(&files, "b", &[("[x](y)", "call *%rax; ret")]);
    let sarif =
        files.spectax("verify --policy retpoline+return-thunk a.o b.o --format sarif").exits(1).json();
    let (run, results) = (&sarif["runs"][0], sarif["runs"][0]["results"].as_array().unwrap());
    assert_eq!((results.len(), &run["properties"]["omitted_results"]), (25_000, &json!(102)));
    assert!(run["invocations"][0]["toolExecutionNotifications"].to_string().contains("102 findings beyond"));
    let rare = results.last().unwrap();
    assert_eq!(rare["ruleId"], "indirect-branch", "a common rule does not crowd out a rare one");
    assert!(rare["message"]["text"].as_str().unwrap().contains(r"\[x\](y)"));
    for rule in run["tool"]["driver"]["rules"].as_array().unwrap() {
        for key in ["shortDescription", "fullDescription", "help"] {
            assert!((20..=1024).contains(&rule[key]["text"].as_str().unwrap().len()), "{rule}");
        }
    }
}
