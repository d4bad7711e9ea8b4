//! What a compiler's command line says about the flags that a source file gets.

use super::flags::feature;

/// What GCC calls a source that it reads from standard input. Clang calls it `-`.
const STANDARD_INPUT: &str = "<stdin>";

/// Whether `program`, a name without its folder, is a C or C++ compiler or a launcher of one such as `ccache`.
/// GCC's inner programs are not, because the driver has rewritten their flags.
pub fn is_driver(program: &str) -> bool {
    !program.starts_with("cc1") && ["cc", "clang", "++"].iter().any(|part| program.contains(part))
}

/// Whether `file` is named like a C or C++ source file.
pub fn is_source(file: &str) -> bool {
    let ending = file.rsplit_once('.').map(|(_, ending)| ending);
    !file.starts_with('-') && matches!(ending, Some("c" | "cc" | "cpp" | "cxx" | "c++" | "C"))
}

/// The names of the C and C++ sources that `command` compiles, without their folders.
pub fn sources_of(command: &[String]) -> Vec<&str> {
    let (mut is_c, mut names) = (false, Vec::new());
    let mut words = command.iter().skip(1).map(String::as_str);
    while let Some(word) = words.next() {
        match word {
            "-o" | "-MF" | "-MT" | "-MQ" | "-include" | "-I" | "-isystem" | "-D" => _ = words.next(),
            "-x" => is_c = matches!(words.next(), Some("c" | "c++")),
            _ if word.starts_with("-x") => is_c = matches!(word, "-xc" | "-xc++"),
            "-" if is_c => names.extend([STANDARD_INPUT, word]),
            _ if is_source(word) || is_c && !word.starts_with('-') => names.extend(word.rsplit('/').next()),
            _ => {}
        }
    }
    names
}

/// Whether the words of `command` hold all of `flags`, with none overridden by a later word.
pub fn has_flags(command: &[String], flags: &[String]) -> bool {
    flags
        .iter()
        .all(|flag| command.contains(flag) && last_word_on(flag, command) == last_word_on(flag, flags))
}

/// The last of `words` that may set the same thing as `flag`. A few options add their values up, but most replace them.
fn last_word_on<'a>(flag: &str, words: &'a [String]) -> Option<&'a String> {
    let subject = |word: &str| {
        let name = feature(word).split('=').next().unwrap_or_default();
        match word.get(..2) {
            Some("-O") => "-O".to_owned(),
            Some(kind @ ("-f" | "-m")) => format!("{kind}{name}"),
            Some("-D" | "-U") if word.len() > 2 => format!("-D{name}"),
            _ if word.starts_with("-std=") => name.to_owned(),
            _ => word.to_owned(),
        }
    };
    words.iter().rfind(|word| subject(word) == subject(flag))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_counts_unless_it_is_absent_or_overridden() {
        let words = |text: &str| Vec::from_iter(text.split(' ').map(str::to_owned));
        for (command, flags, has) in [
            ("cc -O2 -O1 -DX -c a.c", "-DX -O1", true),
            ("cc -O1 -c a.c", "-DX -O1", false),
            ("cc -O1 -O3 -c a.c", "-O1", false),
            ("cc -fstack-protector -fno-stack-protector a.c", "-fstack-protector", false),
            ("cc -mno-avx -mavx a.c", "-mno-avx -mavx", true),
            ("cc -fstack-protector-strong -fno-stack-protector a.c", "-fstack-protector-strong", false),
            ("cc -fcf-protection=full -fcf-protection=none a.c", "-fcf-protection=full", false),
            ("cc -fcf-protection=none -fcf-protection=full a.c", "-fcf-protection=full", true),
            ("cc -march=native -march=x86-64 a.c", "-march=native", false),
            ("cc -D_FORTIFY_SOURCE=2 -U_FORTIFY_SOURCE a.c", "-D_FORTIFY_SOURCE=2", false),
            ("cc -DSAFE=1 -DSAFE=0 a.c", "-DSAFE=1", false),
            ("cc -DSAFE=1 -DSAFER=0 a.c", "-DSAFE=1", true),
            ("cc -fsanitize=bounds a.c", "-fsanitize=cfi -fsanitize=bounds", false),
        ] {
            assert_eq!(has_flags(&words(command), &words(flags)), has, "{flags} in {command}");
        }
    }

    #[test]
    fn a_source_is_known_by_its_ending_or_its_language() {
        let words =
            Vec::from_iter("cc a/b.c -x c table.inc -o t.o - -xnone u.o".split(' ').map(str::to_owned));
        assert_eq!(sources_of(&words), ["b.c", "table.inc", "<stdin>", "-"]);
    }
}
