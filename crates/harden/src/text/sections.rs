//! Follows the assembler from section to section.

use std::collections::HashMap;

/// The directives that enter a section or a subsection.
pub(super) const DIRECTIVES: [&str; 8] =
    [".text", ".data", ".bss", ".section", ".pushsection", ".popsection", ".previous", ".subsection"];

/// What a section is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Section {
    #[default]
    Code,
    /// The program's own data. A label that it names may be jumped to.
    Data,
    /// A table for some tool, which may record an instruction's address in order to patch it.
    Records,
    /// The ranges and landing pads of exceptions.
    Exceptions,
    /// Debug and unwind information, whose references mean nothing to the running code.
    Debug,
    /// `.note.gnu.property`, where an object claims support for features such as shadow stacks.
    Properties,
}

fn section(name: &str, flags: &str) -> Section {
    let within = |families: &[&str]| {
        families.iter().any(|family| {
            name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        })
    };
    if flags.contains('x') || within(&[".text", ".init", ".fini", ".ltext"]) {
        Section::Code
    } else if name.starts_with(".debug")
        || name.starts_with(".gnu.debuglto")
        || name.starts_with(".gnu.lto")
        || within(&[".eh_frame", ".stab"])
    {
        Section::Debug
    } else if within(&[".gcc_except_table"]) {
        Section::Exceptions
    } else if name == ".note.gnu.property" {
        Section::Properties
    } else if within(&[
        ".data",
        ".rodata",
        ".ldata",
        ".lrodata",
        ".tdata",
        ".bss",
        ".tbss",
        ".init_array",
        ".fini_array",
        ".ctors",
        ".dtors",
        "__rseq_cs",
    ]) {
        Section::Data
    } else {
        Section::Records
    }
}

/// A section's name, and the number of a subsection as it is written. The first subsection has none.
pub(super) type SubsectionId<'a> = (&'a str, &'a str);

#[derive(Clone, Copy)]
pub(super) struct Subsection<'a> {
    pub id: SubsectionId<'a>,
    pub kind: Section,
}

pub(super) struct Sections<'a> {
    pub current: Subsection<'a>,
    previous: Subsection<'a>,
    /// The current and previous subsections at each `.pushsection`.
    pushed: Vec<(Subsection<'a>, Subsection<'a>)>,
    /// The kind of each section seen so far, since only its first `.section` directive has to give flags.
    known: HashMap<&'a str, Section>,
}

impl<'a> Sections<'a> {
    pub fn starting_in(kind: Section) -> Self {
        let first = Subsection { id: (".text", ""), kind };
        Self { current: first, previous: first, pushed: Vec::new(), known: HashMap::new() }
    }

    /// Follows a `directive`, which is `word` in lower case. If it may change the subsection, returns the one before.
    pub fn follow(&mut self, directive: &str, word: &'a str, operands: &'a str) -> Option<SubsectionId<'a>> {
        let (current, previous) = (self.current, self.previous);
        let number = |written: &'a str| written.trim_start_matches('0');
        (self.current, self.previous) = match directive {
            ".text" | ".data" | ".bss" => (self.named(word, number(operands), ""), current),
            ".section" | ".pushsection" => {
                self.pushed.extend((directive == ".pushsection").then_some((current, previous)));
                let mut operands = operands.split(',').map(str::trim).peekable();
                let name = operands.next().unwrap_or_default().trim_matches('"');
                let subsection =
                    operands.next_if(|operand| operand.starts_with(|c: char| c.is_ascii_digit()));
                let flags = operands.find(|operand| operand.starts_with('"'));
                (self.named(name, subsection.map_or("", number), flags.unwrap_or_default()), current)
            }
            ".subsection" => (Subsection { id: (current.id.0, number(operands)), ..current }, current),
            ".popsection" => self.pushed.pop().unwrap_or((current, previous)),
            ".previous" => (previous, current),
            _ => return None,
        };
        Some(current.id)
    }

    fn named(&mut self, name: &'a str, subsection: &'a str, flags: &str) -> Subsection<'a> {
        let found = section(name, flags);
        let kind = self.known.entry(name).or_insert(found);
        if found == Section::Code {
            *kind = found;
        }
        Subsection { id: (name, subsection), kind: *kind }
    }
}
