//! The commands and studies in the README and the docs.
//!
//! Each `sh` block is run, unless the line above it is a comment `<!-- not run: WHY -->`. Then the options of its
//! `spectax` commands are only parsed. A block whose first line is a comment with a file's name is saved under it.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use walkdir::WalkDir;

use crate::support::results::Results;

use crate::support::{ROOT, Sandbox};

const NOT_RUN: &str = "<!-- not run:";
/// A block that is run must not be able to change this machine, or reach another.
const FORBIDDEN: &[&str] = &["--yes", "-y", "sudo", "--host", "ssh", "install", "apt", "reboot"];

/// A study takes as few rounds as give an interval, whatever the page says.
const SHORTENED: &str = r#"spectax() {
    if [ "$1" = run ]; then
        case " $* " in *" --rounds "*) ;; *)
            shift
            local words=()
            while (($#)); do
                case $1 in --) break ;; --time) shift 2 ;; *) words+=("$1"); shift ;; esac
            done
            set -- run --rounds 2 "${words[@]}" "$@"
        esac
    fi
    command spectax "$@"
}
"#;

struct Block {
    language: String,
    text: String,
    runs: bool,
}

fn pages() -> Vec<PathBuf> {
    let docs = WalkDir::new(Path::new(ROOT).join("docs")).into_iter().map(|entry| entry.unwrap().into_path());
    let all = docs.chain([Path::new(ROOT).join("README.md")]);
    all.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

fn blocks(page: &Path) -> Vec<Block> {
    let text = fs::read_to_string(page).unwrap();
    let parts = Vec::from_iter(text.split("\n```"));
    let block = |pair: &[&str]| {
        let (language, text) = pair[1].split_once('\n').unwrap();
        let runs = !pair[0].trim_end().lines().last().unwrap_or_default().starts_with(NOT_RUN);
        Block { language: language.to_owned(), text: format!("{text}\n"), runs }
    };
    parts.chunks_exact(2).map(block).collect()
}

/// What the pages take the reader to have: a C project, a study and some results.
fn project() -> Sandbox {
    let sandbox = Sandbox::with_study(
        "config = [{ name = 'plain' }, { name = 'hardened', harden = 'retpoline' }]\nworkload = [{ builtin = 'c-json' }]\n",
    );
    sandbox.write("program.c", "int main(void) { return 0; }\n");
    sandbox.write("Makefile", "program:\n");
    sandbox.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.13)\nproject(program C)\nadd_executable(program program.c)\n",
    );
    sandbox.write(
        "results.jsonl",
        Results::skylake(&["a", "b"]).with(json!({"name": "hardened"}), &[], &[0.65]).text(),
    );
    sandbox
}

fn reboots(preset: &str) -> bool {
    study::presets::Preset::find(preset).is_some_and(|preset| preset.study(&Default::default()).boots())
}

fn check(page: &Path) -> usize {
    let sandbox = project();
    if page.ends_with("verify.md") {
        let cc = "spectax cc --policy strict+seses -- cc program.c";
        sandbox.sh(&format!("{cc} -o program && {cc} -shared -fPIC -o lib.so")).exits(0);
    }
    let mut commands = 0;
    for Block { language, text, runs } in blocks(page) {
        let first = text.lines().next().and_then(|line| line.strip_prefix("# "));
        if let Some(name) = first.filter(|name| name.contains('.') && !name.contains(' ')) {
            sandbox.write(name, &text);
        } else if language == "sh" && runs {
            let mut words =
                text.lines().flat_map(|line| line.split(" # ").next().unwrap().split_whitespace());
            let risky = words.find(|word| FORBIDDEN.contains(word) || reboots(word));
            assert_eq!(risky, None, "{}: mark this block with `{NOT_RUN} WHY -->`:\n{text}", page.display());
            sandbox.write("block", format!("{SHORTENED}{text}"));
            let ran = sandbox.sh("bash -e -o pipefail block");
            assert_eq!(ran.code, Some(0), "{}:\n{text}\n{}\n{}", page.display(), ran.stdout, ran.stderr);
            commands += text.matches("spectax ").count();
        } else if language == "sh" {
            for line in text.replace("\\\n", " ").lines() {
                let words = shlex::split(line).unwrap_or_default();
                let mut words = words.iter().map(String::as_str).skip_while(|&word| word == "sudo");
                if words.next() == Some("spectax") {
                    // The parser takes words in order, so it reaches `--help` only if it accepts all before it.
                    let own = words
                        .take_while(|word| !["--", "|", ">", "&&", "<"].contains(word))
                        .chain(["--help"]);
                    let ran = sandbox.spectax(&shlex::try_join(own).unwrap());
                    assert_eq!(ran.code, Some(0), "{}: {line}\n{}", page.display(), ran.stderr);
                }
            }
        }
    }
    commands
}

#[test]
fn the_commands_of_every_page_work() {
    let commands: usize = pages().iter().map(|page| check(page)).sum();
    assert!(commands > 15, "only {commands} commands were run");
}

#[test]
fn studies_of_the_docs_the_examples_and_the_presets_meet_the_schema() {
    let sandbox = Sandbox::new();
    sandbox.spectax("generate schema > schema.json").exits(0);
    let shown = pages()
        .into_iter()
        .flat_map(|page| blocks(&page))
        .filter(|block| block.language == "toml" && block.text.contains("[["));
    shown.zip(0..).for_each(|(block, number)| sandbox.write(&format!("shown-{number}.toml"), block.text));
    for preset in study::presets::PRESETS {
        sandbox.write(&format!("{}.toml", preset.name), preset.study(&Default::default()).to_toml().unwrap());
    }
    let validate = "import json, jsonschema, sys, tomllib
schema = json.load(open('schema.json'))
jsonschema.Draft7Validator.check_schema(schema)
for path in sys.argv[1:]:
    print(path)
    jsonschema.validate(tomllib.load(open(path, 'rb')), schema)";
    sandbox.write("validate.py", validate);
    sandbox
        .sh("/usr/bin/python3 validate.py *.toml \"$ROOT\"/examples/*/study.toml")
        .exits(0)
        .says("shown-0.toml");
    sandbox.write("wrong", "[[config]]\nsmt = 'maybe'\n");
    sandbox.sh("/usr/bin/python3 validate.py wrong").exits(1).says("'maybe' is not one of");
}
