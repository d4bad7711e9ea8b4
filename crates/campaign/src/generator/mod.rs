//! Generates x86-64 assembly in the style that people write by hand.
//!
//! A program is a few functions. Each is a sequence of pieces, which are short fragments such as a loop, a call or a
//! jump table. Every piece follows two rules, so that any piece can follow or contain any other. First, all fifteen
//! general registers, the status flags and four vector registers are live between pieces, so a hardener that overwrites
//! one changes the result. Second, none of their values depends on an address, so the result is the same wherever the
//! code lies.
//!
//! Pieces are written in AT&T syntax, and `layout` turns the lines into the final text.

/// Adds the statements of a format string, in which `; ` separates them.
macro_rules! emit {
    ($generator:expr, $($format:tt)*) => {{
        let statements = format!($($format)*);
        $generator.lines.extend(statements.split("; ").map(str::to_owned));
    }};
}

mod calls;
mod control;
mod data;
mod faults;
mod functions;
mod layout;
mod macros;
mod numbers;
mod operations;
mod register;
mod strides;
mod tables;

use std::collections::BTreeSet;
use std::ops::Range;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use functions::{Entry, Style};
use register::Register;

/// A feature of hand-written code. Each program uses only some, so that the refusal of one feature does not keep the
/// others from being tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    /// Instructions that are spelled as numbers.
    Numbers,
    /// Tables and strings in an executable section.
    DataAmongCode,
    /// Values that are kept below the stack pointer.
    RedZone,
    /// Aliases, and entry points in the middle of a function.
    SeveralEntries,
    /// Labels such as `1:`.
    NumericLabels,
    /// A function that runs on into the next.
    FallThrough,
    /// Macros, repeats and conditions.
    Macros,
    /// Jump tables and computed jumps to labels.
    JumpTables,
    /// Calls through registers and memory.
    IndirectCalls,
    /// Jumps to other functions.
    TailCalls,
    /// Blocks in another section or subsection, or after the function.
    ColdBlocks,
    /// String instructions.
    Strings,
    /// Intel syntax.
    Intel,
    /// Arguments that the callee pops, and returns by `pop` and `jmp`.
    OddReturns,
    /// Tables of accesses that may fault.
    FaultTables,
    /// Stubs or steps at a fixed stride.
    Strides,
    /// Data after a call, and other uses of a return address.
    ReturnAddresses,
    /// Offsets such as `label+5`, and distances in one or two bytes.
    FixedDistances,
    /// Data that looks like code, and a red zone that passes from one function to another.
    Ambiguities,
    /// Code that nothing leads to.
    DeadCode,
}

impl Feature {
    #[rustfmt::skip]
    const ALL: [Self; 20] = [
        Self::Numbers, Self::DataAmongCode, Self::RedZone, Self::SeveralEntries, Self::NumericLabels, Self::FallThrough,
        Self::Macros, Self::JumpTables, Self::IndirectCalls, Self::TailCalls, Self::ColdBlocks, Self::Strings, Self::Intel,
        Self::OddReturns, Self::FaultTables, Self::Strides, Self::ReturnAddresses, Self::FixedDistances, Self::Ambiguities,
        Self::DeadCode,
    ];

    /// Whether the manual says that code with this feature may be refused.
    fn may_be_refused(self) -> bool {
        matches!(
            self,
            Self::Strides | Self::ReturnAddresses | Self::FixedDistances | Self::Ambiguities | Self::DeadCode
        )
    }

    /// The share of programs that may use it.
    fn share(self) -> f64 {
        match self {
            _ if self.may_be_refused() => 0.08,
            Self::Macros | Self::Intel | Self::FaultTables => 0.25,
            _ => 0.45,
        }
    }
}

/// A generated program. The names of its symbols include its seed, so that several programs can be linked together.
pub struct Program {
    /// The seed that it came from.
    pub seed: u64,
    /// Its assembly.
    pub text: String,
    /// The global function that runs it.
    pub entry: String,
    /// The name of one of its functions.
    pub some_function: String,
    /// The features that it uses.
    pub features: BTreeSet<Feature>,
}

impl Program {
    /// Whether it uses none of the features for which the manual allows a refusal.
    pub fn is_ordinary(&self) -> bool {
        !self.features.iter().any(|feature| feature.may_be_refused())
    }
}

/// The program for `seed`. With `position_independent`, it has no absolute address in code or read-only data.
pub fn program(seed: u64, position_independent: bool) -> Program {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let allowed = Feature::ALL.into_iter().filter(|feature| random.random_bool(feature.share())).collect();
    let mut generator = Generator {
        scratch: Register::distinct::<1>(&mut random)[0],
        style: Style::default(),
        random,
        prefix: format!("p{seed}"),
        position_independent,
        allowed,
        used: BTreeSet::new(),
        names: 0,
        lines: Vec::new(),
        after_function: Vec::new(),
        variables: Vec::new(),
        callees: Vec::new(),
        place: Place::default(),
    };
    let (entry, some_function) = generator.functions();
    let text = layout::text(&generator.lines, &mut generator.random);
    Program { seed, text, entry, some_function, features: generator.used }
}

/// The context of the piece that is being written, which limits what that piece may do.
#[derive(Clone, Copy, Default)]
struct Place {
    /// How many other pieces it is nested in.
    depth: usize,
    /// The red zone is in use, so nothing may push or call.
    red_zone: bool,
    /// It is assembled more than once, so its labels must be numeric.
    repeated: bool,
    /// It lies outside the body of its function.
    cold: bool,
    /// It lies between `.cfi_startproc` and `.cfi_endproc`.
    unwound: bool,
}

struct Generator {
    random: ChaCha8Rng,
    prefix: String,
    position_independent: bool,
    allowed: BTreeSet<Feature>,
    used: BTreeSet<Feature>,
    /// How many names have been given out.
    names: usize,
    lines: Vec<String>,
    /// Subroutines and data that follow the current function.
    after_function: Vec<String>,
    /// The lines of the data section.
    variables: Vec<String>,
    /// The entry points that the current function may call. None of them leads back to it, so there is no recursion and
    /// every program ends.
    callees: Vec<Entry>,
    /// The register in which a caller may leave an address.
    scratch: Register,
    style: Style,
    place: Place,
}

const DEEPEST: usize = 2;

impl Generator {
    fn chance(&mut self, share: f64) -> bool {
        self.random.random_bool(share)
    }

    fn number(&mut self, range: Range<usize>) -> usize {
        self.random.random_range(range)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.random).expect("there is a choice").clone()
    }

    fn registers<const N: usize>(&mut self) -> [Register; N] {
        Register::distinct(&mut self.random)
    }

    fn condition(&mut self) -> &'static str {
        self.pick(&["e", "ne", "b", "ae", "be", "a", "s", "ns", "l", "ge", "le", "g", "p", "np", "o", "no"])
    }

    /// Decides whether to use `feature` here, and records it if so.
    fn uses(&mut self, feature: Feature, share: f64) -> bool {
        let uses = self.allowed.contains(&feature) && self.chance(share);
        self.used.extend(uses.then_some(feature));
        uses
    }

    /// A new name that reaches the symbol table.
    fn symbol(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{}_{stem}{}", self.prefix, self.names)
    }

    /// A new label that is not numeric.
    fn named_label(&mut self) -> String {
        let local = if self.chance(0.8) { ".L" } else { "" };
        format!("{local}{}", self.symbol("l"))
    }

    fn label(&mut self) -> String {
        if self.place.repeated || self.uses(Feature::NumericLabels, 0.6) {
            self.names += 1;
            layout::numeric_label(self.names)
        } else {
            self.named_label()
        }
    }

    fn labels<const N: usize>(&mut self) -> [String; N] {
        std::array::from_fn(|_| self.label())
    }

    /// Adds a variable to the data section, and returns its name.
    fn variable(&mut self, definition: &str) -> String {
        let name = self.symbol("v");
        self.variables.extend([".balign 8".to_owned(), format!("{name}:"), definition.to_owned()]);
        name
    }

    /// Adds the value of `register` to another register, so that it still affects the checksum after `register` is
    /// overwritten.
    fn vacate(&mut self, register: Register) {
        let [a, b] = self.registers();
        let other = if a == register { b } else { a };
        emit!(self, "lea ({other},{register}), {other}");
    }

    /// Registers that a piece may overwrite.
    fn temporaries<const N: usize>(&mut self) -> [Register; N] {
        let registers = self.registers();
        registers.into_iter().for_each(|register| self.vacate(register));
        registers
    }

    /// Overwrites registers that hold addresses, so that the checksum does not depend on where the code lies. It leaves
    /// the flags alone.
    fn forget(&mut self, registers: &[Register]) {
        for register in registers {
            emit!(self, "mov ${}, {}", self.number(0..100_000), register.long());
        }
    }

    /// Sets all the flags, after an instruction that left some undefined or dependent on an address.
    fn define_flags(&mut self) {
        let [a, b] = self.registers();
        emit!(self, "{} {a}, {b}", self.pick(&["cmp", "add", "sub", "test"]));
    }

    fn load_address(&mut self, label: &str, register: Register) {
        if self.position_independent || self.chance(0.7) {
            emit!(self, "lea {label}(%rip), {register}");
        } else {
            emit!(self, "mov ${label}, {}", register.long());
        }
    }

    /// Tells the unwinder that the stack has grown by `bytes`.
    fn stack_grew(&mut self, bytes: i32) {
        if self.place.unwound {
            emit!(self, ".cfi_adjust_cfa_offset {bytes}");
        }
    }

    /// Runs `write` with another context, and then restores the present one.
    fn within(&mut self, place: Place, write: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.place, place);
        write(self);
        self.place = outer;
    }

    /// Runs `write`, and returns its lines instead of adding them to the program.
    fn apart(&mut self, place: Place, write: impl FnOnce(&mut Self)) -> Vec<String> {
        let outer = std::mem::take(&mut self.lines);
        self.within(place, write);
        std::mem::replace(&mut self.lines, outer)
    }

    /// Writes one or two pieces, nested in the current one.
    fn block(&mut self) {
        self.within(Place { depth: self.place.depth + 1, ..self.place }, |generator| {
            (0..generator.number(1..3)).for_each(|_| generator.piece());
        });
    }

    fn piece(&mut self) {
        let Place { depth, red_zone, repeated, cold, .. } = self.place;
        let (nests, stack) = (depth < DEEPEST, !red_zone);
        let calls = stack && !self.callees.is_empty();
        type Piece = fn(&mut Generator);
        // Each row has the piece, its weight, whether it fits here, and the feature that it needs.
        let pieces: [(Piece, u32, bool, Option<Feature>); 22] = [
            (Self::arithmetic, 5, true, None),
            (Self::memory_access, 6, true, None),
            (Self::division, 1, true, None),
            (Self::choice, 3, nests, None),
            (Self::repetition, 2, nests, None),
            (Self::saved_on_stack, 1, nests && stack, None),
            (Self::direct_call, 3, calls, None),
            (Self::local_call, 1, nests && stack, None),
            (Self::indirect_call, 3, calls, Some(Feature::IndirectCalls)),
            (Self::odd_return, 2, nests && stack, Some(Feature::OddReturns)),
            (Self::string_instruction, 2, true, Some(Feature::Strings)),
            (Self::red_zone, 3, nests, Some(Feature::RedZone)),
            (Self::cold_block, 2, nests && !cold && !repeated, Some(Feature::ColdBlocks)),
            (Self::jump_table, 2, nests, Some(Feature::JumpTables)),
            (Self::computed_jump, 1, nests, Some(Feature::JumpTables)),
            (Self::spelled, 4, true, Some(Feature::Numbers)),
            (Self::data_among_code, 3, true, Some(Feature::DataAmongCode)),
            (Self::expansion, 3, nests, Some(Feature::Macros)),
            (Self::faulting_access, 2, nests, Some(Feature::FaultTables)),
            (Self::stride, 2, nests && stack && !repeated, Some(Feature::Strides)),
            (Self::return_address, 2, stack, Some(Feature::ReturnAddresses)),
            (Self::fixed_distance, 2, nests, Some(Feature::FixedDistances)),
        ];
        let fitting = pieces
            .into_iter()
            .filter(|&(_, _, fits, feature)| fits && feature.is_none_or(|it| self.allowed.contains(&it)));
        let fitting = Vec::from_iter(fitting);
        let &(write, _, _, feature) =
            fitting.choose_weighted(&mut self.random, |piece| piece.1).expect("arithmetic always fits");
        self.used.extend(feature);
        write(self);
    }
}
