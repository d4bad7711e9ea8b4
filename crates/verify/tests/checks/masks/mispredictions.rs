//! Compares the verdict on `mask` with a model that runs random programs, mispredicts their branches, and watches
//! whether what a wrong path does depends on what it loads.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::masks::expand;
use crate::workshop::{Workshop, rules};

/// The last is the state.
const REGISTERS: [&str; 4] = ["%rax", "%rbx", "%r9", "%r11"];
const STATE: usize = 3;
/// Each condition is next to its opposite.
const CONDITIONS: [&str; 6] = ["e", "ne", "b", "ae", "be", "a"];
/// How many instructions the model runs on one path.
const FUEL: usize = 60;

#[derive(Clone, Copy, Debug)]
enum Instruction {
    Load(usize, usize),
    Store(usize),
    Copy(usize, usize),
    Or(usize, usize),
    Compare(usize, usize),
    /// A condition, and the position to go to.
    Branch(Option<usize>, usize),
    Update(usize),
    Fence,
    Nothing,
}

use Instruction::*;

/// The length of each hardened statement.
const STRIDE: usize = 5;

fn instruction() -> impl Strategy<Value = Instruction> {
    (0..12, 0..STATE, 0..STATE, 0..CONDITIONS.len()).prop_map(|(kind, from, to, condition)| match kind {
        0..=2 => Load(from, to),
        3 | 4 => Store(from),
        5 => Copy(from, to),
        6 => Or(from, to),
        7 => Fence,
        8 => Update(condition),
        _ => Compare(from, to),
    })
}

/// Hardens `statements`, in which each comparison is followed by a branch.
fn harden(statements: &[(Instruction, usize, Index)]) -> Vec<Instruction> {
    let mut program = Vec::new();
    for &(statement, condition, label) in statements {
        let (here, label) = (program.len(), STRIDE * label.index(statements.len() + 1));
        match statement {
            Load(_, to) => program.extend([statement, Or(STATE, to)]),
            Compare(..) => program.extend([
                statement,
                Branch(Some(condition), here + 4),
                Update(condition),
                Branch(None, label),
                Update(condition ^ 1),
            ]),
            Update(_) => {}
            _ => program.push(statement),
        }
        program.resize(here + STRIDE, Nothing);
    }
    program
}

fn text(program: &[Instruction]) -> String {
    let lines = program.iter().enumerate().map(|(number, instruction)| {
        let line = match *instruction {
            Load(from, to) => format!("mov ({}),{}", REGISTERS[from], REGISTERS[to]),
            Store(address) => format!("movb $0,({})", REGISTERS[address]),
            Copy(from, to) => format!("mov {},{}", REGISTERS[from], REGISTERS[to]),
            Or(from, to) => format!("or {},{}", REGISTERS[from], REGISTERS[to]),
            Compare(from, to) => format!("cmp {},{}", REGISTERS[from], REGISTERS[to]),
            Branch(condition, to) => format!("j{} .L{to}", condition.map_or("mp", |it| CONDITIONS[it])),
            Update(condition) => format!("cmov{} ONES,%r11", CONDITIONS[condition]),
            Fence => "lfence".to_owned(),
            Nothing => "cld".to_owned(),
        };
        format!(".L{number}: {line}\n")
    });
    // Control may start at any statement, so that none of them is unreachable.
    let reach = (0..program.len())
        .step_by(STRIDE)
        .map(|number| format!("jrcxz 1f; jmp 2f; 1: lfence; TAKE; jmp .L{number}; 2:\n"));
    let end = format!(".L{}: lfence; ret", program.len());
    expand(&format!("{}ud2\n{}{end}", String::from_iter(reach), String::from_iter(lines)))
}

#[derive(Clone, Copy)]
struct Model {
    position: usize,
    registers: [u64; 4],
    zero: bool,
    carry: bool,
}

impl Model {
    fn holds(&self, condition: usize) -> bool {
        [self.zero, self.carry, self.zero || self.carry][condition / 2] != (condition % 2 == 1)
    }

    /// Runs one instruction, and returns what it transmits. A conditional branch goes the way that `steer` makes of its
    /// real outcome.
    fn step(
        &mut self,
        instruction: Instruction,
        memory: u64,
        steer: impl FnOnce(bool) -> bool,
    ) -> Option<u64> {
        let old = self.registers;
        self.position += 1;
        match instruction {
            Load(from, to) => {
                self.registers[to] = if old[from] == u64::MAX { 0 } else { (old[from] ^ memory) % 4 };
                return Some(old[from]);
            }
            Store(address) => return Some(old[address]),
            Copy(from, to) => self.registers[to] = old[from],
            Or(from, to) => {
                self.registers[to] |= old[from];
                (self.zero, self.carry) = (self.registers[to] == 0, false);
            }
            Compare(from, to) => (self.zero, self.carry) = (old[to] == old[from], old[to] < old[from]),
            Branch(None, to) => self.position = to,
            Branch(Some(condition), to) => {
                let outcome = self.holds(condition);
                self.position = if steer(outcome) { to } else { self.position };
                return Some(outcome.into());
            }
            Update(condition) if self.holds(condition) => self.registers[STATE] = u64::MAX,
            Update(_) | Fence | Nothing => {}
        }
        None
    }

    /// What is transmitted after the branch at the current position is mispredicted. The bits of `predictions` steer the
    /// later branches.
    fn wrong_path(mut self, program: &[Instruction], secret: u64, predictions: u64) -> Vec<u64> {
        self.step(program[self.position], secret, |outcome| !outcome);
        let mut trace = Vec::new();
        for number in 0..FUEL {
            match program.get(self.position) {
                None | Some(Fence) => break,
                Some(&next) => trace.extend(self.step(next, secret, |_| predictions >> number & 1 == 1)),
            }
        }
        trace
    }
}

fn leaks(program: &[Instruction], predictions: u64) -> bool {
    let starts =
        (0..program.len()).step_by(STRIDE).flat_map(|position| (0..27_u32).map(move |it| (position, it)));
    starts.into_iter().any(|(position, inputs)| {
        let registers = [inputs % 3, inputs / 3 % 3, inputs / 9, 0].map(u64::from);
        let mut model = Model { position, registers, zero: false, carry: false };
        (0..FUEL / 4).any(|_| {
            let Some(&next) = program.get(model.position) else { return false };
            let trace = |secret| model.wrong_path(program, secret, predictions.rotate_left(inputs));
            let differs = matches!(next, Branch(Some(_), _)) && trace(0) != trace(3);
            model.step(next, 1, |outcome| outcome);
            differs
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn hardened_programs_verify_and_every_fault_that_leaks_is_found(
        statements in prop::collection::vec((instruction(), 0..CONDITIONS.len(), any::<Index>()), 4..10),
        replacement in instruction(),
        predictions: u64,
    ) {
        let (workshop, program) = (Workshop::new(), harden(&statements));
        prop_assert!(!leaks(&program, predictions));
        prop_assert_eq!(rules(&workshop.assemble(&text(&program)).check("f.o", "mask")), "");

        let guards = (0..program.len()).filter(|&at| matches!(program[at], Update(_) | Or(STATE, _)));
        for (position, fault) in guards.flat_map(|at| [(at, Nothing), (at, replacement)]) {
            let mut faulty = program.clone();
            faulty[position] = fault;
            if leaks(&faulty, predictions) {
                let found = rules(&workshop.assemble(&text(&faulty)).check("f.o", "mask"));
                prop_assert!(found.contains("unmasked"), "{}", text(&faulty));
            }
        }
    }
}
