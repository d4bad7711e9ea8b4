//! Stands in for the linker, and hardens the code that linking adds: the stubs of the procedure linkage table (PLT), and
//! the helpers that come from libgcc or from Rust's `compiler_builtins`.
//!
//! Which of those a file needs is known only once it is linked. So a trial link comes first, whose output is read and
//! dropped. The real link then gets hardened objects besides the user's. The trial also shows how the files use
//! each other's hand-written code, which `reliance` checks.

mod dependencies;
mod disassemble;
mod helpers;
mod line;
pub(super) mod lto;
mod plt;
mod reliance;
pub(super) mod relocations;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use mitigations::policy::{Part, Policy};

use super::{Settings, failed, log, remove, run};
use crate::{Assembler, Error, Exemptions, Layout, Options, tools};
pub(super) use helpers::harden_helper;
pub(super) use line::LinkLine;
pub(super) use plt::Stubs;

/// With link-time optimisation (LTO) a linker starts GCC, which may start a second linker to gather debug information.
/// Deeper nesting means that spectax is starting itself in a loop.
const MOST_NESTED_LINKS: u8 = 1;

/// Whether a program's name is that of a linker.
pub(super) fn is_linker(name: &OsStr) -> bool {
    name == "ld" || name == "real-ld"
}

/// A link that has made a program or a shared library.
pub(super) struct FinishedLink<'a> {
    pub linker: &'a Path,
    pub line: &'a LinkLine,
    /// The objects that link-time optimisation generated.
    pub generated: Vec<PathBuf>,
    /// The stubs that the output's PLT was connected to afterwards.
    pub stubs: Option<Stubs>,
    /// Whether its [`relocations`] were reordered afterwards.
    pub is_reordered: bool,
}

/// Acts as `ld`, for a compiler that the wrapper started. Returns the exit status. After a successful link, it calls
/// `finished` while the inputs still exist.
pub(super) fn link(
    settings: &Settings,
    arguments: &[OsString],
    finished: fn(FinishedLink),
) -> Result<u8, Error> {
    let linker =
        settings.linker.as_ref().ok_or_else(|| Error::Tool("this command was not meant to link".into()))?;
    if settings.nested_links > MOST_NESTED_LINKS {
        return Err(Error::Tool(format!("the linker {} leads back to spectax", linker.display())));
    }
    // With GCC's LTO, the linker starts the compiler, whose assembler needs the settings too.
    let command = |arguments: &[OsString]| -> Result<Command, Error> {
        let mut command = tools::command(linker);
        settings.for_linker().hand_to(command.args(arguments))?;
        Ok(command)
    };
    let mut line = LinkLine::read(arguments);
    if !line.makes_a_finished_file() {
        return run(&mut command(arguments)?);
    }
    let folder = tempfile::tempdir_in(&settings.folder).map_err(failed("create a temporary folder"))?;
    let folder = folder.path();
    line.prefer_shared_libgcc();

    let (trial, map) = (folder.join("trial"), folder.join("trial.map"));
    let tried = command(&line.for_trial(&trial, &map).arguments(folder)?)?
        .stdin(Stdio::null())
        .output()
        .map_err(failed(format!("run {}", linker.display())))?;
    if !tried.status.success() {
        // The real link is run so that it fails in the same way, with messages that name the user's own output file.
        let code = run(&mut command(&line.arguments(folder)?)?)?;
        if code != 0 {
            return Ok(code);
        }
        remove(line.output());
        let said = String::from_utf8_lossy(&tried.stderr);
        return Err(Error::Tool(format!("the trial link for {} failed:\n{said}", line.output().display())));
    }

    let linked = fs::read(&trial).unwrap_or_default();
    reliance::check(&linked, &String::from_utf8_lossy(&tried.stdout))
        .map_err(Error::RefusedLink)
        .inspect_err(|_| remove(line.output()))?;

    let objects = Objects::new(settings.assembler.clone(), &settings.options.policy, folder);
    helpers::harden_mode_setters(&mut line, &objects);
    line.add(helpers::hardened_members(&fs::read(&map).unwrap_or_default(), &objects));
    log::add_output(line.output());
    let stubs = Stubs::for_file(&linked, &objects)?;
    line.add(stubs.iter().flat_map(Stubs::link_arguments));
    lto::keep_objects(&mut line, folder).map_err(failed("write a temporary file"))?;
    let code = run(&mut command(&line.arguments(folder)?)?)?;
    if code == 0 && line.output().is_file() {
        if let Some(stubs) = &stubs {
            stubs.connect(line.output()).inspect_err(|_| remove(line.output()))?;
        }
        let is_reordered = settings.options.policy.has(Part::CallDepth);
        if is_reordered {
            relocations::put_thread_offsets_first(line.output()).inspect_err(|_| remove(line.output()))?;
        }
        dependencies::drop_temporary(&line, folder)?;
        finished(FinishedLink { linker, line: &line, generated: lto::objects(folder), stubs, is_reordered });
    }
    Ok(code)
}

/// Makes the hardened objects that are added to a link.
pub(super) struct Objects<'a> {
    assembler: Assembler,
    options: Options,
    folder: &'a Path,
}

impl<'a> Objects<'a> {
    pub fn new(assembler: PathBuf, policy: &Policy, folder: &'a Path) -> Self {
        Self {
            assembler: Assembler { program: assembler, options: vec!["--64".into()] },
            options: Options { policy: policy.clone(), exempt: Exemptions::default(), tune: false },
            folder,
        }
    }

    /// Hardens and assembles `text`, and returns the path of the object, whose name is `name`.
    fn make(&self, name: &str, text: &str) -> Result<PathBuf, Error> {
        let hardened = crate::harden(text.as_bytes(), name, &self.assembler, &self.options, Layout::Lines)?;
        let hardened = hardened.as_deref().unwrap_or(text.as_bytes());
        // Without a `.file`, the linker would put the object's temporary path among the symbols.
        let text = format!(".file \"{name}\"\n{}", encoding_rs::mem::decode_latin1(hardened));
        let path = self.folder.join(name);
        fs::write(&path, self.assembler.assemble(&text, &[])?.object)
            .map_err(failed("write a temporary file"))?;
        Ok(path)
    }
}
