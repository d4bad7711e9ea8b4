//! Hardens x86-64 assembly against speculative execution, and wraps compilers to do so for a whole build.
//!
//! There is no table of instructions here. The real assembler assembles a copy of the text with markers on its
//! statements, the bytes at the markers are decoded, and the text is edited with that knowledge. Each pass works in
//! this way on the output of the pass before. That is how policies combine: the thunks that one pass adds are hardened
//! by the next like any other code.
//!
//! Code that cannot be rewritten safely is refused, with an error that gives its line.
//!
//! The modules, from the bottom up: `tools` runs the assembler, `text` splits assembly into statements, `program`
//! decodes them into instructions and functions, `cfg` analyses control flow and taint, `edit` applies changes,
//! `passes` decides on them, and [`wrapper`] stands in for a compiler.

mod cfg;
mod compact;
mod edit;
mod error;
mod options;
mod passes;
mod program;
mod refusal;
mod text;
mod tools;
pub mod wrapper;

use std::borrow::Cow;
use std::collections::HashSet;

pub use edit::Layout;
pub use error::Error;
pub use options::{Exemptions, Options};
pub use refusal::{Obstacle, Refusal, RefusedLink};
pub use tools::assembler::Assembler;
pub use tools::in_parallel;
pub use tools::limits::Limit;

use program::changed::{Record, Recorder};
use program::{CarriedPin, Program};
use text::Source;

/// Hardens the assembly `input`, which messages call `name`. Returns `None` if it needs no change.
pub fn harden(
    input: &[u8],
    name: &str,
    assembler: &Assembler,
    options: &Options,
    layout: Layout,
) -> Result<Option<Vec<u8>>, Error> {
    Ok(harden_and_record(input, name, assembler, options, layout)?.map(|(text, _)| text))
}

/// Like [`harden`], and also tells which hand-written functions were changed.
fn harden_and_record(
    input: &[u8],
    name: &str,
    assembler: &Assembler,
    options: &Options,
    layout: Layout,
) -> Result<Option<(Vec<u8>, Record)>, Error> {
    // One character for each byte, so that strings in any encoding come through untouched.
    let original = encoding_rs::mem::decode_latin1(input);
    let is_exempt = options.exempt.function_test();
    let attempt = |layout, also_exempt: &HashSet<String>| {
        let is_exempt = |function: &str| also_exempt.contains(function) || is_exempt(function);
        rewrite(&original, name, assembler, options, &is_exempt, layout)
    };
    let outcome = match attempt(layout, &HashSet::new()) {
        Err(Error::Refused(first)) => {
            // In this layout no pass moves a line, so messages have the lines of the original.
            let attempt = |also_exempt: &HashSet<String>| attempt(Layout::SameLine, also_exempt).map(drop);
            let again = (layout != Layout::SameLine).then(|| attempt(&HashSet::new()));
            let first = if let Some(Err(Error::Refused(again))) = again { again } else { first };
            Err(Error::Refused(Box::new(complete_refusal(*first, attempt))))
        }
        other => other,
    };
    if let Err(Error::Invalid(ours)) = &outcome {
        // What failed was a marked or edited copy. Only the user's own text has messages that mean anything.
        assembler.assemble(&text::named(name, &original), &[])?;
        return Err(Error::Tool(format!(
            "{name} assembles, but not once it is rewritten, so it cannot be hardened:\n{ours}"
        )));
    }
    if let Err(Error::TooLarge { place: None, limit }) = outcome {
        return Err(Error::TooLarge { place: Some(name.to_owned()), limit });
    }
    Ok(outcome?.map(|(text, record)| (encoding_rs::mem::encode_latin1_lossy(&text).into_owned(), record)))
}

/// Repeats the `attempt` with the refusal's functions exempt, and adds any new obstacles, until an attempt succeeds.
/// Exempting the listed functions is then known to work. If no attempt succeeds, the list is emptied.
fn complete_refusal(
    mut refusal: Refusal,
    attempt: impl Fn(&HashSet<String>) -> Result<(), Error>,
) -> Refusal {
    // Each pass reports all its faults at once, so few attempts are needed.
    const MOST_ATTEMPTS: usize = 16;
    let mut has_more = !refusal.functions.is_empty();
    for _ in 0..MOST_ATTEMPTS {
        if !has_more {
            break;
        }
        match attempt(&refusal.functions.iter().cloned().collect()) {
            Ok(()) => return refusal,
            Err(Error::Refused(later)) => {
                has_more = !later.functions.is_empty();
                refusal.add(*later);
            }
            Err(_) => break,
        }
    }
    refusal.functions.clear();
    refusal
}

/// Runs the passes that `options` select. Returns `None` if none of them changes the text.
fn rewrite(
    original: &str,
    name: &str,
    assembler: &Assembler,
    options: &Options,
    is_exempt: &dyn Fn(&str) -> bool,
    layout: Layout,
) -> Result<Option<(String, Record)>, Error> {
    let mut text = Cow::Borrowed(original);
    let mut passes = passes::for_options(options).into_iter().peekable();
    // Once a pass has changed the text, this holds what the original showed to be relied on.
    let mut carried: Option<Vec<CarriedPin>> = None;
    let mut recorder = Recorder::default();
    while passes.peek().is_some() {
        let source = Source::new(&text, name, assembler.starts_in_intel_syntax());
        if source.has_macros() {
            text = Cow::Owned(text::expand(&source, assembler)?);
            continue;
        }
        if matches!(text, Cow::Borrowed(_)) {
            text::check_data_repeats(&source, assembler)?;
        }
        if !source.has_code() {
            break;
        }
        let program = Program::read(&source, assembler, is_exempt, carried.as_deref())?;
        if carried.is_none() {
            recorder = Recorder::new(&program);
        }
        // The text is read again only after a pass has changed it.
        for pass in passes.by_ref() {
            let mut edits = pass(&program, &options.policy)?;
            if !edits.is_empty() {
                passes::mark_prologues(&mut edits);
                recorder.grown.extend(edits.grown_functions());
                recorder.displaced.extend(edits.displaced_symbols());
                let (edited, pins) = edits.apply(layout)?;
                drop(program);
                (text, carried) = (Cow::Owned(edited), Some(pins));
                break;
            }
        }
    }
    Ok(carried.map(|_| (text.into_owned(), recorder.finish())))
}
