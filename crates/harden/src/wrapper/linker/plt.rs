//! Hardens the procedure linkage table (PLT), through which a file calls its imports and its own exported functions.
//!
//! Each entry of the table holds `jmp *slot(%rip)`, where the slot is a word of the global offset table (GOT) that the
//! loader fills in. An entry has no room for a hardened jump. So the link gets a hardened stub for each entry, and the
//! entry's jump is afterwards overwritten with a direct jump to that stub. The stub reads the same slot, so lazy binding
//! and symbol interposition work as they did.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use iced_x86::{Code, Decoder, DecoderOptions, Instruction, Register};
use mitigations::policy::Part;
use object::read::elf::{Dyn, ElfFile64, ElfSection64};
use object::{
    Architecture, Endianness, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget,
    SymbolKind,
};

use super::Objects;
use crate::Error;
use crate::text::spelling::att_name;
use crate::wrapper::failed;

type Elf<'a> = ElfFile64<'a, Endianness>;

const TABLES: [&str; 5] = [".plt", ".plt.got", ".plt.sec", ".plt.bnd", ".iplt"];
const STUBS_SECTION: &str = ".spectax.plt";

/// The notes that mark the stubs' object as compatible with Intel's Control-flow Enforcement Technology (CET), and as
/// needing no executable stack. The linker keeps either property only if every object has it.
const NOTES: &str = ".section .note.gnu.property,\"a\",@note\n.p2align 3\n.long 4, 16, 5\n.asciz \"GNU\"\n\
                     .long 0xc0000002, 4\n.long 3\n.long 0\n.section .note.GNU-stack,\"\",@progbits\n";

/// One `jmp *slot(%rip)` in a table.
struct Jump {
    /// The symbol whose address the loader puts into the slot. It is empty if the slot has none.
    symbol: String,
    /// Whether the entry pushes a word before it jumps. Only the entry that calls the loader for lazy binding does. Two
    /// extra words are then on the stack, which the stub's unwind information must describe.
    follows_push: bool,
    code: Placed,
}

/// An instruction of a linked file, and its offset in that file.
struct Placed {
    instruction: Instruction,
    offset: usize,
}

/// The object that holds the hardened stubs of one link.
#[derive(serde::Serialize, serde::Deserialize)]
pub(in crate::wrapper) struct Stubs {
    object: PathBuf,
    /// Each stub's symbol, and its offset in the section, in the order of [`jumps`].
    stubs: Vec<(String, u64)>,
}

impl Stubs {
    /// Makes the stubs for the output of a trial link, if it needs any.
    pub(super) fn for_file(linked: &[u8], objects: &Objects) -> Result<Option<Self>, Error> {
        let covers_indirect_jumps = [Part::LviCfi, Part::Branch, Part::Retpoline, Part::CallDepth, Part::Sls]
            .iter()
            .any(|&part| objects.options.policy.has(part));
        let file = Elf::parse(linked).ok().filter(|file| file.architecture() == Architecture::X86_64);
        let Some(file) = file.filter(|_| covers_indirect_jumps) else { return Ok(None) };
        let jumps = jumps(&file);
        if jumps.is_empty() {
            return Ok(None);
        }
        let names = stub_names(&jumps);
        let object = objects.make("spectax-plt.o", &text(&jumps, &names, scratch_register(&file)))?;

        let bytes = fs::read(&object).map_err(failed("read a temporary file"))?;
        let made = Elf::parse(&*bytes)
            .map_err(|error| Error::Tool(format!("cannot read the PLT's stubs: {error}")))?;
        let functions = made.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
        let offsets: HashMap<&str, u64> =
            functions.filter_map(|symbol| Some((symbol.name().ok()?, symbol.address()))).collect();
        let stubs = names.into_iter().map(|name| (offsets[name.as_str()], name)).map(|(at, name)| (name, at));
        Ok(Some(Self { stubs: stubs.collect(), object }))
    }

    /// The arguments that add the stubs to a link. Nothing refers to the stubs yet, so `-u` keeps `--gc-sections` from
    /// dropping them.
    pub fn link_arguments(&self) -> [OsString; 3] {
        ["-u".into(), self.stubs[0].0.as_str().into(), self.object.clone().into()]
    }

    /// Sends each entry of the finished file's tables to its stub, and points the stub at the entry's slot.
    pub fn connect(&self, output: &Path) -> Result<(), Error> {
        let mut bytes = fs::read(output).map_err(failed(format!("read {}", output.display())))?;
        let patches = self.patches(&bytes).map_err(|cause| {
            Error::Tool(format!("cannot harden the PLT of {}, so it is removed: {cause}", output.display()))
        })?;
        for (offset, patch) in patches {
            bytes[offset..][..patch.len()].copy_from_slice(&patch);
        }
        fs::write(output, bytes).map_err(failed(format!("write {}", output.display())))
    }

    /// The bytes to write, each with its offset in the file.
    fn patches(&self, linked: &[u8]) -> Result<Vec<(usize, Vec<u8>)>, Unpatchable> {
        let file = Elf::parse(linked)?;
        let jumps = jumps(&file);
        if !stub_names(&jumps).iter().eq(self.stubs.iter().map(|(name, _)| name)) {
            return Err(Unpatchable::OtherEntries);
        }
        let section = file.section_by_name(STUBS_SECTION).ok_or(Unpatchable::NoSection)?;
        let code = decode(&section);
        let mut patches = Vec::new();
        for (jump, (_, offset)) in jumps.iter().zip(&self.stubs) {
            let stub = section.address() + offset;
            let body = &code[code.partition_point(|placed| placed.instruction.ip() < stub)..];
            let load =
                body.iter().find(|placed| is_slot_load(&placed.instruction)).ok_or(Unpatchable::NoSection)?;
            let entry = &jump.code.instruction;
            let to_slot = distance(load.instruction.next_ip(), entry.ip_rel_memory_address())?;
            patches.push((load.offset + load.instruction.len() - to_slot.len(), to_slot.to_vec()));

            // `jmp stub` takes five bytes, and `int3` fills the rest.
            let mut direct = [&[0xe9], &distance(entry.ip() + 5, stub)?[..]].concat();
            direct.resize(entry.len(), 0xcc);
            patches.push((jump.code.offset, direct));
        }
        Ok(patches)
    }
}

#[derive(Debug, thiserror::Error)]
enum Unpatchable {
    #[error(transparent)]
    Unreadable(#[from] object::Error),
    #[error("it has other entries than in the trial link")]
    OtherEntries,
    #[error("the linker script does not keep the section {STUBS_SECTION} by itself")]
    NoSection,
    #[error("its stubs are more than 2 GiB from the PLT or the GOT")]
    TooFar,
}

fn distance(from: u64, to: u64) -> Result<[u8; 4], Unpatchable> {
    i32::try_from(to.wrapping_sub(from).cast_signed()).map(i32::to_le_bytes).map_err(|_| Unpatchable::TooFar)
}

/// Whether it is the instruction with which a stub loads its slot. Under `call-depth` a stub also loads the offset of
/// the depth counter, but always into `%rax`.
fn is_slot_load(instruction: &Instruction) -> bool {
    instruction.code() == Code::Mov_r64_rm64
        && instruction.is_ip_rel_memory_operand()
        && instruction.op0_register() != Register::RAX
}

fn decode(section: &ElfSection64<Endianness>) -> Vec<Placed> {
    let start = section.file_range().and_then(|(start, _)| usize::try_from(start).ok()).unwrap_or_default();
    let mut decoder =
        Decoder::with_ip(64, section.data().unwrap_or_default(), section.address(), DecoderOptions::NONE);
    let next = || {
        let offset = start + decoder.position();
        decoder.can_decode().then(|| Placed { instruction: decoder.decode(), offset })
    };
    std::iter::from_fn(next).collect()
}

fn tables<'a>(file: &'a Elf) -> impl Iterator<Item = Vec<Placed>> + 'a {
    TABLES.iter().filter_map(|name| file.section_by_name(name)).map(|section| decode(&section))
}

/// The jumps of all the tables, in an order that does not depend on how the linker has laid them out.
fn jumps(file: &Elf) -> Vec<Jump> {
    let name = |target| match target {
        RelocationTarget::Symbol(index) => {
            file.dynamic_symbol_table()?.symbol_by_index(index).ok()?.name().ok()
        }
        _ => None,
    };
    let relocations = file.dynamic_relocations().into_iter().flatten();
    let symbols: HashMap<u64, &str> =
        relocations.filter_map(|(slot, relocation)| Some((slot, name(relocation.target())?))).collect();
    let tls_slot = lazy_tls_slot(file);
    let mut jumps = Vec::new();
    for table in tables(file) {
        let mut follows_push = false;
        for code in table {
            let (instruction, slot) = (code.instruction, code.instruction.ip_rel_memory_address());
            if instruction.is_jmp_near_indirect()
                && instruction.is_ip_rel_memory_operand()
                && Some(slot) != tls_slot
            {
                let symbol = symbols.get(&slot).copied().unwrap_or_default().to_owned();
                jumps.push(Jump { symbol, follows_push, code });
            }
            follows_push = instruction.code() == Code::Push_rm64;
        }
    }
    jumps.sort_by(|a, b| (&a.symbol, a.follows_push).cmp(&(&b.symbol, b.follows_push)));
    jumps
}

/// The slot of the entry that lazily resolves thread-local storage (TLS) descriptors, if there is one. That entry must
/// preserve every register, so it cannot use a stub. It is left as it is, and counts as part of the loader.
fn lazy_tls_slot(file: &Elf) -> Option<u64> {
    let (entries, _) = file.elf_section_table().dynamic(file.endian(), file.data()).ok()??;
    let entry = entries.iter().find(|entry| entry.d_tag(file.endian()) == object::elf::DT_TLSDESC_GOT)?;
    Some(entry.d_val(file.endian()))
}

/// The register into which a stub loads its target. The calling convention lets a PLT overwrite `%r10` and `%r11`. It
/// is `%r11` unless the table already uses that, as those of the mold linker do.
fn scratch_register(file: &Elf) -> Register {
    let uses_r11 = tables(file)
        .flatten()
        .any(|placed| placed.instruction.op0_register().full_register() == Register::R11);
    if uses_r11 { Register::R10 } else { Register::R11 }
}

/// Names for profiles and backtraces, such as `plt3.memcpy`.
fn stub_names(jumps: &[Jump]) -> Vec<String> {
    let name = |(number, jump): (usize, &Jump)| {
        let symbol = match (jump.symbol.as_str(), jump.follows_push) {
            ("", true) => "resolve",
            ("", false) => "ifunc",
            (symbol, _) => symbol,
        };
        format!("plt{number}.{}", symbol.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
    };
    jumps.iter().enumerate().map(name).collect()
}

/// The assembly of the stubs, before hardening. Each loads from a placeholder, which [`Stubs::connect`] later replaces
/// with its slot. The `.LFB` labels make the hardener treat the stubs as GCC's output, which follows the calling
/// convention.
fn text(jumps: &[Jump], names: &[String], scratch: Register) -> String {
    let scratch = att_name(scratch);
    let stubs = jumps.iter().zip(names).enumerate().map(|(number, (jump, name))| {
        let pushed = if jump.follows_push { 16 } else { 0 };
        format!(
            ".p2align 4\n.globl {name}\n.hidden {name}\n.type {name}, @function\n{name}:\n.LFB{number}:\n.cfi_startproc\n\
             .cfi_adjust_cfa_offset {pushed}\nmovq .Lslot(%rip), {scratch}\njmp *{scratch}\n.cfi_endproc\n\
             .size {name}, . - {name}\n"
        )
    });
    format!(
        ".section .rodata\n.Lslot:\n.section {STUBS_SECTION},\"ax\",@progbits\n{}{NOTES}",
        String::from_iter(stubs)
    )
}
