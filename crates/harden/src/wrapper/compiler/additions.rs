//! The options that the wrapper adds to a compiler's command line. None changes what the program computes.

use std::path::PathBuf;

use mitigations::compiler::Family;
use mitigations::policy::{Part, Policy};

use crate::Options;
use crate::wrapper::arguments::{Arguments, Stage};
use crate::wrapper::settings::LINKS_VARIABLE;

/// A fence costs as much as many ordinary instructions, which LLVM's cost models do not know. These options avoid
/// fences: an unrolled loop loses its branches and computed addresses, an inlined call loses its entry and return, and
/// a conditional move needs no fence at all. Under `mask` they save updates and masks in the same way.
const LLVM_TUNING: &[&str] =
    &["-unroll-threshold=2000", "-inline-threshold=500", "-x86-cmov-converter=false"];

/// The `-mllvm` arguments for those of `options` that the command line does not already set.
fn for_llvm(arguments: &Arguments, options: &[&'static str]) -> Vec<&'static str> {
    let unset = |option: &&&str| {
        // Clang refuses any -mllvm beside -fembed-bitcode.
        !arguments.words.iter().any(|word| {
            word.contains(option.split('=').next().unwrap_or(option)) || word.starts_with("-fembed-bitcode")
        })
    };
    options.iter().filter(unset).flat_map(|&option| ["-mllvm", option]).collect()
}

/// Options that make the compiler load indirect call targets into a register, since it knows best which one is free.
fn calls_through_registers(arguments: &Arguments, family: Family) -> Vec<&'static str> {
    if family == Family::Gcc {
        return vec!["-mindirect-branch-register"];
    }
    let mut added = vec!["-Xclang", "-target-feature", "-Xclang", "+slow-two-mem-ops"];
    // For the smallest code, Clang would fold the load into the call all the same.
    if arguments.level() == "-Oz" {
        added.extend(for_llvm(arguments, &["-disable-spill-fusing"]));
    }
    added
}

/// Options that make fenced or masked code faster. GCC gets no inlining or unrolling options, because its warnings depend on
/// those.
fn tuning(arguments: &Arguments, policy: &Policy, family: Family) -> Vec<&'static str> {
    if !matches!(arguments.level(), "-O2" | "-O3" | "-Ofast")
        || ![Part::Lvi, Part::Branch, Part::Mask].iter().any(|&part| policy.has(part))
    {
        return Vec::new();
    }
    let (clang, branches_cost) = (family == Family::Clang, policy.has(Part::Branch));
    let llvm = [LLVM_TUNING, if branches_cost { &["-jump-is-expensive"] } else { &[] }].concat();
    let mut added = if clang { for_llvm(arguments, &llvm) } else { Vec::new() };
    // Without `branch`, a chain of comparisons needs no fence, whereas a table jump needs every register untainted.
    if !branches_cost && !policy.has(Part::Mask) && !arguments.has("-fjump-tables") {
        added.push("-fno-jump-tables");
        // With CET, the `jump_tables` pass cannot convert a computed `goto`. This feature makes Clang turn it into
        // comparisons and, despite its name, adds no retpoline by itself.
        if clang
            && arguments
                .words
                .iter()
                .any(|word| word.starts_with("-fcf-protection") && !word.ends_with("=none"))
        {
            added.extend(["-Xclang", "-target-feature", "-Xclang", "+retpoline-indirect-branches"]);
        }
    }
    added
}

/// The option that lets a linker place each function by itself, if the build is to be linked in several layouts.
/// Assembly that a build asks for with `-S` is left as it is, since the build may go on to read it. A command that
/// only links gets the option too, for the code that link-time optimisation generates.
pub(in crate::wrapper) fn function_sections(arguments: &Arguments) -> Option<&'static str> {
    // Clang warns of an unused option if it only assembles.
    let is_assembly = |source: &PathBuf| {
        source.extension().is_some_and(|ending| ["s", "S", "sx"].iter().any(|it| ending == *it))
    };
    let only_assembles = !arguments.sources.is_empty() && arguments.sources.iter().all(is_assembly)
        || arguments.values("-x").any(|language| language.starts_with("assembler"));
    (std::env::var_os(LINKS_VARIABLE).is_some()
        && arguments.stage >= Stage::Object
        && !only_assembles
        && !arguments.has("-fno-function-sections"))
    .then_some("-ffunction-sections")
}

/// The options that decide which code is generated. A precompiled header fits only commands that have the same.
pub(super) fn for_code(arguments: &Arguments, options: &Options, family: Family) -> Vec<&'static str> {
    let policy = &options.policy;
    let mut added = if options.tune { tuning(arguments, policy, family) } else { Vec::new() };
    if policy.has(Part::Mask) && family == Family::Gcc {
        added.push(super::reserve::OPTION);
    }
    if [Part::LviCfi, Part::Retpoline, Part::Mask].iter().any(|&part| policy.has(part)) {
        added.extend(calls_through_registers(arguments, family));
    }
    added
}

/// The options that let all code pass through the assembler, as text that it understands.
fn for_assembler(arguments: &Arguments) -> Vec<&'static str> {
    // Clang's LTO makes its code inside the linker, where there is no assembler to stand in for.
    let mut added = vec!["-fno-integrated-as", "-fno-addrsig", "-fno-lto", "-fno-whole-program-vtables"];
    // The GNU assembler misreads some of Clang's Intel syntax, so only inline assembly keeps it.
    let syntax = arguments.words.iter().rfind(|word| word.starts_with("-masm="));
    if syntax.is_some_and(|syntax| syntax == "-masm=intel") && arguments.stage != Stage::Assembly {
        added.extend(["-masm=att", "-Xclang", "-inline-asm=intel"]);
    }
    added
}

/// Keeps Clang from warning of those of `options` that a command has no use for.
pub(super) fn quietly(options: Vec<&'static str>, family: Family) -> Vec<&'static str> {
    match family {
        Family::Clang => {
            [&["--start-no-unused-arguments"], &options[..], &["--end-no-unused-arguments"]].concat()
        }
        Family::Gcc => options,
    }
}

/// All the options for a command whose code is hardened.
pub(super) fn additions(arguments: &Arguments, options: &Options, family: Family) -> Vec<&'static str> {
    let mut added = if family == Family::Clang { for_assembler(arguments) } else { Vec::new() };
    added.extend(for_code(arguments, options, family));
    added.extend(function_sections(arguments));
    quietly(added, family)
}
