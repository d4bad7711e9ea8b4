//! Parses as much of a compiler's command line as the wrapper needs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Options whose value is the next word.
#[rustfmt::skip]
const WITH_VALUE: &[&str] = &[
    "-o", "-x", "-I", "-D", "-U", "-L", "-l", "-B", "-T", "-u", "-e", "-z", "-A", "-F", "-MF", "-MT", "-MQ", "-MJ", "-include",
    "-imacros", "-isystem", "-iquote", "-idirafter", "-isysroot", "-iprefix", "-iwithprefix", "-iwithprefixbefore",
    "-imultilib", "-include-pch", "-Xlinker", "-Xassembler", "-Xpreprocessor", "-Xclang", "-mllvm", "-target", "-arch",
    "--param", "--sysroot", "-aux-info", "-dumpbase", "-dumpbase-ext", "-dumpdir", "-wrapper", "-specs", "--output",
    "--serialize-diagnostics", "-rpath",
];

const SOURCES: &[&str] = &[
    "c", "i", "cc", "cp", "cpp", "cxx", "c++", "C", "CPP", "ii", "m", "mm", "s", "S", "sx", "ll", "cppm",
    "ccm", "cxxm", "c++m", "ixx", "pcm",
];

/// The extensions of headers. Given a header, a compiler precompiles it, which produces no code.
const HEADERS: &[&str] = &["h", "hh", "hpp", "hxx", "h++", "H", "tcc"];

/// The last stage that the compiler driver runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    /// It makes no code: it preprocesses, checks or answers a question.
    Nothing,
    Assembly,
    Object,
    Link,
}

pub(super) struct Arguments {
    /// Every word, with response files read in.
    pub words: Vec<String>,
    pub stage: Stage,
    pub output: Option<PathBuf>,
    /// The files that are compiled or assembled.
    pub sources: Vec<PathBuf>,
    /// The other files, which go to the linker.
    pub others: Vec<PathBuf>,
    /// Whether it is given a header to precompile.
    has_header: bool,
}

/// `arguments`, with each `@file` replaced by the words in it.
pub(super) fn expand(arguments: &[OsString], depth: u32) -> Vec<OsString> {
    let inside = |argument: &OsString| {
        let text =
            std::fs::read_to_string(argument.to_str()?.strip_prefix('@').filter(|_| depth < 32)?).ok()?;
        // Unlike a shell's, these files have no comments.
        let words = shlex::split(&text.replace('\r', " ").replace('#', "\0"))?;
        Some(expand(&Vec::from_iter(words.iter().map(|word| word.replace('\0', "#").into())), depth + 1))
    };
    arguments.iter().flat_map(|argument| inside(argument).unwrap_or_else(|| vec![argument.clone()])).collect()
}

impl Arguments {
    pub fn read(arguments: &[OsString]) -> Self {
        let all = expand(arguments, 0);
        let words = all.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let mut read = Self {
            words,
            stage: Stage::Link,
            output: None,
            sources: Vec::new(),
            others: Vec::new(),
            has_header: false,
        };
        let (mut all, mut language) = (all.iter(), None);
        while let Some(argument) = all.next() {
            let word = argument.to_string_lossy();
            let value = if WITH_VALUE.contains(&&*word) {
                all.next().cloned()
            } else {
                word.get(2..).map(OsString::from)
            };
            let stage = match &*word {
                "-E" | "-M" | "-MM" | "-fsyntax-only" | "-###" | "--version" | "--help" | "--analyze"
                | "--precompile" | "-emit-ast" | "--preprocess" => Stage::Nothing,
                word if word.starts_with("-print-")
                    || word.starts_with("--print-")
                    || matches!(word, "-dumpversion" | "-dumpmachine") =>
                {
                    Stage::Nothing
                }
                "-S" | "--assemble" => Stage::Assembly,
                "-c" | "--compile" => Stage::Object,
                _ => Stage::Link,
            };
            read.stage = read.stage.min(stage);
            if word == "--output" || word.starts_with("-o") && !word.starts_with("-obj") {
                read.output = value.map(PathBuf::from);
            } else if let Some(output) = word.strip_prefix("--output=") {
                read.output = Some(output.into());
            } else if word.starts_with("-x") {
                language =
                    value.map(|name| name.to_string_lossy().into_owned()).filter(|name| name != "none");
            } else if word == "-" || !word.starts_with('-') {
                let path = Path::new(argument);
                let by_name =
                    path.extension().is_some_and(|ending| SOURCES.iter().any(|known| ending == *known));
                let compiled = language.as_ref().map_or(by_name, |language| !language.ends_with("-header"));
                let header = language.as_ref().map_or(
                    path.extension().is_some_and(|ending| HEADERS.iter().any(|known| ending == *known)),
                    |_| !compiled,
                );
                read.has_header |= header;
                if !header {
                    if compiled { &mut read.sources } else { &mut read.others }.push(path.to_owned());
                }
            }
        }
        read
    }

    pub fn has(&self, option: &str) -> bool {
        self.words.iter().any(|word| word == option)
    }

    /// Whether the command names anything to compile or to link.
    pub fn has_input(&self) -> bool {
        let is_for_linker =
            |word: &String| ["-l", "-Wl,", "-Xlinker"].iter().any(|start| word.starts_with(start));
        !self.sources.is_empty() || !self.others.is_empty() || self.words.iter().any(is_for_linker)
    }

    /// Whether the command makes a precompiled header or C++ module, or may read one.
    pub fn involves_precompiled(&self) -> bool {
        let starts = ["--precompile", "-include", "-fmodule", "-fprebuilt-module"];
        self.has_header || self.words.iter().any(|word| starts.iter().any(|start| word.starts_with(start)))
    }

    /// The last `-O` option.
    pub fn level(&self) -> &str {
        self.words.iter().rfind(|word| word.starts_with("-O")).map_or("-O0", String::as_str)
    }

    /// The values of an option that takes one, whether in the same word or the next.
    pub fn values<'a>(&'a self, option: &'a str) -> impl Iterator<Item = &'a str> {
        self.words.iter().enumerate().filter_map(move |(index, word)| match word.strip_prefix(option)? {
            "" => self.words.get(index + 1).map(String::as_str),
            value => Some(value),
        })
    }

    /// Every file that the command may link: those that it names, directly or through `-Wl,` and `-Xlinker`, and the
    /// archives that its `-l` options may find in its `-L` folders.
    pub fn linked(&self) -> Vec<PathBuf> {
        let values = |option| self.values(option);
        let file = |name: &str| name.strip_prefix(':').map_or_else(|| format!("lib{name}.a"), str::to_owned);
        let found =
            values("-l").flat_map(|name| values("-L").map(move |folder| Path::new(folder).join(file(name))));
        let direct =
            values("-Wl,").flat_map(|words| words.split(',')).chain(values("-Xlinker")).map(PathBuf::from);
        self.others.iter().cloned().chain(found).chain(direct).collect()
    }

    /// The files that the command writes, if it stops before linking or is told where to write.
    pub fn outputs(&self) -> Vec<PathBuf> {
        let named = |ending| {
            self.sources
                .iter()
                .map(|source| Path::new(source.file_name().unwrap_or_default()).with_extension(ending))
                .collect()
        };
        match (&self.output, self.stage) {
            (Some(output), _) => vec![output.clone()],
            (None, Stage::Assembly) => named("s"),
            (None, Stage::Object) => named("o"),
            (None, Stage::Link) => vec!["a.out".into()],
            (None, Stage::Nothing) => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Arguments {
        Arguments::read(&Vec::from_iter(line.split(' ').map(OsString::from)))
    }

    #[test]
    fn finds_stage_sources_and_outputs() {
        let several = read("-S -c -include x.c -MF y.c dir/a.c -x c++ b -x none z.o");
        assert_eq!((several.stage, several.outputs()), (Stage::Assembly, vec!["a.s".into(), "b.s".into()]));
        assert_eq!(several.others, [Path::new("z.o")]);
        assert_eq!(read("a.c -oprogram").outputs(), [Path::new("program")]);
        assert_eq!(read("-c -E a.c").stage, Stage::Nothing);
        assert!(read("-c -x c-header a.h").sources.is_empty());
    }
}
