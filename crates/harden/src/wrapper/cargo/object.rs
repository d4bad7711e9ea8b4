//! Makes the hardened object that holds all the Rust code of a finished file.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::wrapper::toolchain::default_assembler;
use crate::wrapper::{assembler::dialect, failed};
use crate::{Assembler, Error, Layout, Options, text};

/// The one codegen unit of a crate that is built with link-time optimisation.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Unit {
    /// The crate's name.
    pub name: String,
    pub options: Options,
    /// The wrapper's temporary folder.
    pub folder: PathBuf,
}

/// Whether a file's name is that of an object that `rustc` has generated.
pub(super) fn is_generated(name: &str) -> bool {
    name.ends_with(".rcgu.o")
}

pub(super) fn assembler() -> Result<Assembler, Error> {
    Ok(Assembler { program: default_assembler()?, options: vec!["--64".into()] })
}

impl Unit {
    /// Where `rustc` writes its assembly.
    pub fn assembly(&self) -> PathBuf {
        self.folder.join("unit.s")
    }

    /// The path of its hardened object, which is made the first time that it is needed.
    pub fn hardened(&self) -> Result<PathBuf, Error> {
        let path = self.folder.join("unit.o");
        if path.exists() {
            return Ok(path);
        }
        let text = fs::read(self.assembly())
            .map_err(failed(format!("read the assembly of the crate {}", self.name)))?;
        let text = dialect::for_gnu(&dialect::with_whole_paths(text));
        let (name, assembler) = (format!("{}.s", self.name), assembler()?);
        let hardened = if self.options.exempt.covers_source(name.as_ref()) {
            None
        } else {
            crate::harden(&text, &name, &assembler, &self.options, Layout::SameLine)?
        };
        let text = encoding_rs::mem::decode_latin1(hardened.as_ref().unwrap_or(&text));
        let object = assembler.assemble(&text::named(&name, &text), &[])?.object;
        fs::write(&path, object).map_err(failed("write a temporary file"))?;
        Ok(path)
    }

    /// The only one of `objects`, which must be this unit's.
    pub fn only<T>(&self, objects: Vec<T>) -> Result<T, Error> {
        let count = objects.len();
        <[T; 1]>::try_from(objects)
            .map(|[object]| object)
            .map_err(|_| Error::RustUnits { name: self.name.clone(), count })
    }
}
