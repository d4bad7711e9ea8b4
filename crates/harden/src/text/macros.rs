//! Expands macros, repeats, conditions and includes, so that a statement is an instruction again.
//!
//! The assembler does the expanding, and its listing shows the outcome. A listing is made for people, so the
//! outcome is trusted only once it has assembled to the very same object as the original.

use std::collections::HashSet;
use std::path::PathBuf;

use super::place::Lines;
use super::{Kind, Source, lexer, line_marker};
use crate::{Assembler, Error};

const OPENS_BODY: &[&str] = &[".macro", ".rept", ".rep", ".irp", ".irpc", ".irep", ".irepc"];
const CLOSES_BODY: &[&str] = &[".endm", ".endr"];
const OTHER_CONTROL: &[&str] = &[
    ".else",
    ".elseif",
    ".elsec",
    ".endif",
    ".endc",
    ".exitm",
    ".purgem",
    ".include",
    ".altmacro",
    ".noaltmacro",
];
/// These would hide lines from the listing, or add some.
const LISTING_CONTROL: &[&str] = &[".list", ".nolist", ".psize", ".eject", ".title", ".sbttl", ".print"];

const LISTING: &[&str] = &["-almcn", "--listing-rhs-width=1000000", "--listing-cont-lines=0", "-W"];

fn among(word: &str, words: &[&str]) -> bool {
    words.iter().any(|known| known.eq_ignore_ascii_case(word))
}

/// Whether a directive decides what is assembled.
pub(super) fn is_control(word: &str) -> bool {
    word.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(".if"))
        || [OPENS_BODY, CLOSES_BODY, OTHER_CONTROL].iter().any(|words| among(word, words))
}

/// A statement on a line of its own.
struct Line {
    text: String,
    /// The line marker for where it came from.
    origin: String,
}

/// The same program, with no macros.
pub(crate) fn expand(source: &Source, assembler: &Assembler) -> Result<String, Error> {
    let mut lines = Vec::new();
    gather(source, &assembler.include_folders(), &mut Vec::new(), &mut lines);
    let text: String = lines.iter().flat_map(|line| [&line.text, "\n"]).collect();
    let listed = assembler.assemble(&text, LISTING)?;

    let mut expansion = Expansion::default();
    for row in encoding_rs::mem::decode_latin1(&listed.listing).split('\n') {
        let Some((head, shown)) = row.split_once('\t') else { continue };
        let number = head.split_whitespace().next().and_then(|number| number.parse::<usize>().ok());
        if let Some(line) = number.and_then(|number| lines.get(number.checked_sub(1)?)) {
            expansion.take(line, shown.starts_with('>').then(|| shown.trim_start_matches('>')));
        }
    }
    let same = assembler
        .assemble(&expansion.text, &["-W"])
        .is_ok_and(|flat| same_program(&flat.object, &listed.object));
    if !same {
        let first = (0..source.statements.len())
            .find(|&statement| is_control(source.words(statement).0))
            .unwrap_or(0);
        return Err(source
            .refuse(first, "the macros of this file do not expand to the program that they assemble to"));
    }
    Ok(expansion.text)
}

/// Lists the statements of `source`, and in place of each `.include` those of its file. `open` holds the
/// files that are being included.
fn gather(source: &Source, folders: &[PathBuf], open: &mut Vec<PathBuf>, lines: &mut Vec<Line>) {
    let mut places = Lines::new(source);
    for (index, statement) in source.statements.iter().enumerate() {
        let (word, rest) = source.words(index);
        let candidates = folders
            .iter()
            .filter(|_| source.is(index, ".include"))
            .map(|folder| folder.join(rest.trim_matches('"')));
        // One that is missing or includes itself must lie in a false condition, or the assembler will say so.
        let included = candidates.into_iter().find(|path| path.is_file()).filter(|path| !open.contains(path));
        if let Some((bytes, path)) = included.and_then(|path| Some((std::fs::read(&path).ok()?, path))) {
            let name = path.to_string_lossy().into_owned();
            open.push(path);
            gather(
                &Source::new(&encoding_rs::mem::decode_latin1(&bytes), &name, false),
                folders,
                open,
                lines,
            );
            open.pop();
        } else if statement.kind == Kind::Label || !among(word, LISTING_CONTROL) {
            let (file, line) = places.of(statement.start);
            lines.push(Line {
                text: source.text_of(index).replace('\n', " "),
                origin: line_marker(file, line),
            });
        }
    }
}

#[derive(Default)]
struct Expansion {
    text: String,
    macros: HashSet<String>,
    /// How many bodies are open. The listing shows the bodies of the file itself, but not those inside macros.
    bodies: usize,
    origin: String,
}

impl Expansion {
    /// Takes a row of the listing: `line` itself, or a piece of what it `expanded` to.
    fn take(&mut self, line: &Line, expanded: Option<&str>) {
        let text = expanded.unwrap_or(&line.text);
        for statement in lexer::statements(text).0 {
            let (word, rest) = statement.words(text);
            let directive = statement.kind == Kind::Directive;
            let outside = self.bodies == 0;
            if directive && expanded.is_none() {
                self.bodies = (self.bodies + usize::from(among(word, OPENS_BODY)))
                    .saturating_sub(among(word, CLOSES_BODY).into());
            }
            let name = || rest.split([' ', '\t', ',']).next().unwrap_or_default().to_ascii_lowercase();
            match statement.kind {
                _ if !outside => {}
                Kind::Directive if word.eq_ignore_ascii_case(".macro") => _ = self.macros.insert(name()),
                Kind::Directive if word.eq_ignore_ascii_case(".purgem") => _ = self.macros.remove(&name()),
                Kind::Directive if is_control(word) => {}
                Kind::Directive | Kind::Instruction if self.macros.contains(&word.to_ascii_lowercase()) => {}
                kind => self.emit(statement.text(text), kind, &line.origin),
            }
        }
    }

    fn emit(&mut self, statement: &str, kind: Kind, origin: &str) {
        if origin != self.origin || kind == Kind::Instruction {
            self.text.extend([origin, "\n"]);
            origin.clone_into(&mut self.origin);
        }
        self.text.extend([
            if matches!(kind, Kind::Label | Kind::Inline(_)) { "" } else { "\t" },
            statement,
            "\n",
        ]);
    }
}

/// Whether two objects have the same loaded bytes and relocations.
fn same_program(a: &[u8], b: &[u8]) -> bool {
    use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionKind};

    let describe = |bytes| {
        let file = object::File::parse(bytes).ok()?;
        let target = |target| match target {
            RelocationTarget::Symbol(index) => file
                .symbol_by_index(index)
                .ok()
                .map(|symbol| (symbol.name_bytes().ok(), symbol.section_index(), symbol.address())),
            _ => None,
        };
        let loaded = file.sections().filter(|section| {
            !matches!(
                section.kind(),
                SectionKind::Metadata | SectionKind::Debug | SectionKind::DebugString | SectionKind::Other
            )
        });
        let sections = loaded.map(|section| {
            let relocations: Vec<_> = section
                .relocations()
                .map(|(at, found)| (at, found.flags(), found.addend(), target(found.target())))
                .collect();
            (section.size(), section.data().ok(), relocations)
        });
        Some(sections.collect::<Vec<_>>())
    };
    describe(a).is_some_and(|a| Some(a) == describe(b))
}
