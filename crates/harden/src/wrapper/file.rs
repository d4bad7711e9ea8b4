//! Hardens one file of assembly into another.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use super::assembler::dialect;
use super::assembler::{for_text, read};
use super::toolchain::default_assembler;
use super::{failed, system};
use crate::{Assembler, Error, Layout, Options, text};

/// Hardens one file of assembly. `-` stands for standard input or output.
pub fn harden_file(input: &Path, output: &Path, include: &[String], options: &Options) -> Result<(), Error> {
    let assembler = for_text(default_assembler()?, include.iter().flat_map(|folder| ["-I", folder]));
    if options.exempt.covers_source(input) {
        let text = read(input.as_os_str()).map_err(failed(format!("read {}", input.display())))?;
        return write_whole(output, &text).map_err(failed(format!("write {}", output.display())));
    }
    harden_with(input, output, &assembler, options)
}

pub(super) fn harden_with(
    input: &Path,
    output: &Path,
    assembler: &Assembler,
    options: &Options,
) -> Result<(), Error> {
    let text = read(input.as_os_str()).map_err(failed(format!("read {}", input.display())))?;
    let name = input.to_string_lossy();
    let text = dialect::for_gnu(&text);
    let hardened = crate::harden(&text, &name, assembler, options, Layout::Lines)?;
    let hardened = hardened.as_ref().unwrap_or(&text);
    // Check that the result assembles before writing it.
    assembler.assemble(&text::named(&name, &encoding_rs::mem::decode_latin1(hardened)), &[])?;
    write_whole(output, hardened).map_err(failed(format!("write {}", output.display())))
}

/// Writes a file so that it is never seen half-written.
fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if path == Path::new("-") {
        return io::stdout().write_all(bytes);
    }
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return fs::write(path, bytes);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let mut file = system::draft(path.parent().unwrap_or(&path), 0o666)?;
    file.write_all(bytes)?;
    Ok(file.persist(path).map(drop)?)
}
