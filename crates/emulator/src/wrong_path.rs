//! Runs one wrong path under one secret, records what it shows, and undoes it.
//!
//! The CPU runs most instructions, one step at a time. Calls, returns and jumps are carried out here instead, since they
//! must go on where the CPU would fault.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};

use crate::address_space::AddressSpace;
use crate::instruction::{Access, Decoded, Fetched};
use crate::process::Process;
use crate::registers::{Registers, number};
use crate::{Channel, Error};

/// The addresses at which a process could have data. Linux maps nothing into the first 64 KiB.
const USER_ADDRESSES: Range<u64> = 1 << 16..1 << 47;
/// A longer `rep` instruction is cut to this count, so that it does not use up the window.
const MOST_ELEMENTS: u64 = 8;

/// The traced process, and what its right path has done so far.
pub(crate) struct Machine {
    pub process: Process,
    pub space: AddressSpace,
    pub fetched: Fetched,
    /// Memory that the program does not use, aligned to a page and above 4 GiB.
    pub scratch: u64,
    /// The secret bytes, if the program marks them.
    pub marked: Option<Range<u64>>,
    /// The bytes that the right path has loaded or stored.
    pub used: HashSet<u64>,
    pub return_stack: Vec<u64>,
    /// Where each indirect jump and call last went.
    pub last_targets: HashMap<u64, u64>,
}

impl Machine {
    /// Notes that `instruction` ran on the right path, and went on at `next`.
    pub fn train_predictors(&mut self, instruction: &Instruction, next: u64) {
        let flow = instruction.flow_control();
        match flow {
            FlowControl::Call | FlowControl::IndirectCall => self.return_stack.push(instruction.next_ip()),
            FlowControl::Return => drop(self.return_stack.pop()),
            _ => {}
        }
        if matches!(flow, FlowControl::IndirectBranch | FlowControl::IndirectCall) {
            self.last_targets.insert(instruction.ip(), next);
        }
    }

    fn is_secret(&self, address: u64) -> bool {
        match &self.marked {
            Some(marked) => marked.contains(&address),
            None if self.space.is_mapped(address) => {
                self.space.allows(address, 1, true) && !self.used.contains(&address)
            }
            None => USER_ADDRESSES.contains(&address),
        }
    }
}

/// The values of the secret bytes. The first two differ in every bit, and in the third, bytes differ from each other.
#[derive(Clone, Copy)]
pub(crate) enum Secret {
    Zeros,
    Ones,
    Mixed,
}

impl Secret {
    fn byte(self, address: u64) -> u8 {
        match self {
            Self::Zeros => 0,
            Self::Ones => 0xff,
            Self::Mixed => address.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15).to_be_bytes()[0],
        }
    }
}

/// A value that a side channel could show.
#[derive(PartialEq, Eq)]
pub(crate) struct Observation {
    pub instruction: u64,
    pub channel: Channel,
    value: u64,
}

#[derive(Default)]
pub(crate) struct Trace {
    pub seen: Vec<Observation>,
    /// Whether any secret was loaded. If not, every secret gives this same trace.
    pub got_a_secret: bool,
    /// The number of conditional branches.
    pub branches: usize,
}

/// The edge of a conditional branch that is not `taken`.
pub(crate) fn other_edge(branch: &Instruction, taken: u64) -> u64 {
    if taken == branch.next_ip() { branch.near_branch_target() } else { branch.next_ip() }
}

/// Runs at most `window` instructions from `start`. The conditional branch whose number is `second_turn` goes the wrong
/// way as well. The process's memory and vector registers are left as they were.
pub(crate) fn trace(
    machine: &mut Machine,
    start: Registers,
    secret: Secret,
    window: usize,
    second_turn: Option<usize>,
) -> Result<Trace, Error> {
    let extended_state = machine.process.extended_state()?;
    let mut path = WrongPath {
        return_stack: machine.return_stack.clone(),
        machine,
        registers: start,
        current: start.0.rip,
        secret,
        second_turn,
        defined: HashSet::new(),
        overwritten: Vec::new(),
        trace: Trace::default(),
    };
    for _ in 0..window {
        if path.step()? == Flow::Stops {
            break;
        }
    }
    for (address, bytes) in path.overwritten.iter().rev() {
        path.machine.process.write(*address, bytes)?;
    }
    path.machine.process.set_extended_state(&extended_state)?;
    Ok(path.trace)
}

#[derive(PartialEq, Eq)]
enum Flow {
    GoesOn,
    Stops,
}

struct WrongPath<'a> {
    machine: &'a mut Machine,
    registers: Registers,
    /// The address of the instruction that is being run.
    current: u64,
    secret: Secret,
    second_turn: Option<usize>,
    return_stack: Vec<u64>,
    /// The bytes that this path has stored, or that have been given their secret value.
    defined: HashSet<u64>,
    /// The earlier contents of all that was written, oldest first.
    overwritten: Vec<(u64, Vec<u8>)>,
    trace: Trace,
}

impl WrongPath<'_> {
    fn observe(&mut self, channel: Channel, value: u64) {
        self.trace.seen.push(Observation { instruction: self.current, channel, value });
    }

    fn step(&mut self) -> Result<Flow, Error> {
        if !self.machine.space.is_under_test(self.registers.0.rip) {
            return self.call_the_boundary();
        }
        self.current = self.registers.0.rip;
        let decoded = self.machine.fetched.fetch(&self.machine.process, self.current)?;
        let instruction = &decoded.instruction;
        if decoded.enters_the_kernel() {
            self.observe_all_registers()?;
            return Ok(Flow::Stops);
        }
        if decoded.is_repeated() {
            self.observe(Channel::Count, self.registers.0.rcx);
            self.registers.0.rcx = self.registers.0.rcx.min(MOST_ELEMENTS);
        }
        let accesses = decoded.accesses(&self.registers, &self.machine.process)?;
        for access in &accesses {
            self.observe(Channel::Address, access.address);
        }
        match instruction.mnemonic() {
            Mnemonic::Lfence | Mnemonic::Cpuid | Mnemonic::Serialize => return Ok(Flow::Stops),
            Mnemonic::Div | Mnemonic::Idiv => self.observe_division(&decoded)?,
            Mnemonic::Prefetchnta
            | Mnemonic::Prefetcht0
            | Mnemonic::Prefetcht1
            | Mnemonic::Prefetcht2
            | Mnemonic::Prefetch
            | Mnemonic::Prefetchw => {
                self.observe(Channel::Address, decoded.operand_address(&self.registers).unwrap_or_default());
            }
            _ => {}
        }
        match instruction.flow_control() {
            FlowControl::Next => {
                self.execute(&decoded, &accesses)?;
                if decoded.is_repeated() {
                    // A comparison of strings repeats or ends by what it has loaded.
                    self.observe(Channel::Branch, self.registers.0.rip);
                }
                Ok(Flow::GoesOn)
            }
            FlowControl::ConditionalBranch => self.branch(instruction),
            FlowControl::UnconditionalBranch
            | FlowControl::IndirectBranch
            | FlowControl::Call
            | FlowControl::IndirectCall => self.jump_or_call(&decoded),
            FlowControl::Return => {
                let predicted = self.return_stack.last().copied();
                let flow = self.return_by(instruction.stack_pointer_increment())?;
                // A retpoline enters a function of the boundary by a return too, but not at the predicted address.
                let next = self.registers.0.rip;
                if Some(next) == predicted && !self.machine.space.is_under_test(next) {
                    self.observe_all_registers()?;
                    return Ok(Flow::Stops);
                }
                Ok(flow)
            }
            FlowControl::Interrupt | FlowControl::XbeginXabortXend | FlowControl::Exception => {
                Ok(Flow::Stops)
            }
        }
    }

    fn branch(&mut self, branch: &Instruction) -> Result<Flow, Error> {
        self.registers = self.machine.process.step(&self.registers)?;
        self.observe(Channel::Branch, self.registers.0.rip);
        if self.second_turn == Some(self.trace.branches) {
            self.registers.0.rip = other_edge(branch, self.registers.0.rip);
        }
        self.trace.branches += 1;
        Ok(Flow::GoesOn)
    }

    fn jump_or_call(&mut self, decoded: &Decoded) -> Result<Flow, Error> {
        let instruction = &decoded.instruction;
        let target = match instruction.op0_kind() {
            OpKind::NearBranch64 => instruction.near_branch_target(),
            _ => self.first_operand(decoded)?,
        };
        self.observe(Channel::Target, target);
        if matches!(instruction.flow_control(), FlowControl::Call | FlowControl::IndirectCall) {
            self.registers.0.rsp = self.registers.0.rsp.wrapping_sub(8);
            let slot = Access { address: self.registers.0.rsp, size: 8, reads: false, writes: true };
            if self.is_allowed(&slot) {
                self.prepare(&slot)?;
                self.machine.process.write(slot.address, &instruction.next_ip().to_le_bytes())?;
            }
            self.return_stack.push(instruction.next_ip());
        }
        Ok(self.go_to(target, self.machine.last_targets.get(&self.current).copied()))
    }

    /// Returns, and takes `increment` bytes off the stack.
    fn return_by(&mut self, increment: i32) -> Result<Flow, Error> {
        let target = self.load(self.registers.0.rsp, 8)?;
        self.observe(Channel::Target, target);
        self.registers.0.rsp = self.registers.0.rsp.wrapping_add_signed(increment.into());
        let predicted = self.return_stack.pop();
        Ok(self.go_to(target, predicted))
    }

    fn go_to(&mut self, target: u64, predicted: Option<u64>) -> Flow {
        let Some(next) = Some(target).filter(|&target| self.machine.space.is_code(target)).or(predicted)
        else {
            return Flow::Stops;
        };
        self.registers.0.rip = next;
        Flow::GoesOn
    }

    /// Stands for a function that is not hardened. It may show any register, and may have loaded its result from anywhere.
    fn call_the_boundary(&mut self) -> Result<Flow, Error> {
        self.observe_all_registers()?;
        self.trace.got_a_secret = true;
        let registers = &mut self.registers.0;
        let word =
            |start: u64| number(&Vec::from_iter((start..start + 8).map(|offset| self.secret.byte(offset))));
        (registers.rax, registers.rdx) = (word(0), word(8));
        (registers.r10, registers.r11) = (0, 0);
        let flow = self.return_by(8)?;
        Ok(if self.machine.space.is_under_test(self.registers.0.rip) { flow } else { Flow::Stops })
    }

    fn observe_all_registers(&mut self) -> Result<(), Error> {
        for register in Registers::general() {
            self.observe(Channel::Boundary, self.registers.get(register));
        }
        let state = self.machine.process.extended_state()?;
        for vector in (0..16).map(|number| state.ymm(number)) {
            vector.chunks(8).for_each(|word| self.observe(Channel::Boundary, number(word)));
        }
        Ok(())
    }

    fn observe_division(&mut self, decoded: &Decoded) -> Result<(), Error> {
        let instruction = &decoded.instruction;
        let size = match instruction.op0_kind() {
            OpKind::Register => instruction.op0_register().size(),
            _ => instruction.memory_size().size(),
        };
        let dividend = match size {
            1 => [Register::AH, Register::AL],
            2 => [Register::DX, Register::AX],
            4 => [Register::EDX, Register::EAX],
            _ => [Register::RDX, Register::RAX],
        };
        let [high, low] = dividend.map(|register| self.registers.get(register));
        for operand in [high, low, self.first_operand(decoded)?] {
            self.observe(Channel::Division, operand);
        }
        Ok(())
    }

    fn first_operand(&mut self, decoded: &Decoded) -> Result<u64, Error> {
        match decoded.operand_address(&self.registers) {
            Some(address) => self.load(address, decoded.instruction.memory_size().size()),
            None => Ok(self.registers.get(decoded.instruction.op0_register())),
        }
    }

    fn is_allowed(&self, access: &Access) -> bool {
        self.machine.space.allows(access.address, access.size, access.writes)
    }

    fn load(&mut self, address: u64, size: usize) -> Result<u64, Error> {
        let access = Access { address, size, reads: true, writes: false };
        if !self.is_allowed(&access) {
            return Ok(number(&self.contents_at_fault(&access)));
        }
        self.prepare(&access)?;
        Ok(number(&self.machine.process.read(address, size)?))
    }

    /// Gives the secret bytes that `access` reads their values, and saves whatever is about to change.
    fn prepare(&mut self, access: &Access) -> Result<(), Error> {
        let is_new_secret =
            |byte| access.reads && !self.defined.contains(&byte) && self.machine.is_secret(byte);
        let new_secrets = Vec::from_iter(access.addresses().map(is_new_secret));
        let has_secret = new_secrets.contains(&true);
        if !has_secret && !access.writes {
            return Ok(());
        }
        let mut bytes = self.machine.process.read(access.address, access.size)?;
        self.overwritten.push((access.address, bytes.clone()));
        self.defined.extend(access.addresses());
        if has_secret {
            self.trace.got_a_secret = true;
            for ((byte, address), _) in
                bytes.iter_mut().zip(access.addresses()).zip(new_secrets).filter(|it| it.1)
            {
                *byte = self.secret.byte(address);
            }
            self.machine.process.write(access.address, &bytes)?;
        }
        Ok(())
    }

    /// What an access that faults is taken to read: zeros, unless its address counts as secret.
    fn contents_at_fault(&mut self, access: &Access) -> Vec<u8> {
        let is_secret = access.reads && self.machine.is_secret(access.address);
        self.trace.got_a_secret |= is_secret;
        access.addresses().map(|address| if is_secret { self.secret.byte(address) } else { 0 }).collect()
    }

    /// Runs an instruction that does not branch.
    fn execute(&mut self, decoded: &Decoded, accesses: &[Access]) -> Result<(), Error> {
        let (allowed, faulting): (Vec<&Access>, Vec<&Access>) =
            accesses.iter().partition(|it| self.is_allowed(it));
        for access in allowed {
            self.prepare(access)?;
        }
        let stepped = match faulting[..] {
            [] => self.machine.process.step(&self.registers),
            [access] if decoded.operand_address(&self.registers) == Some(access.address) => {
                self.step_on_scratch_memory(decoded, access)
            }
            _ => Err(Error::Signal(libc::SIGSEGV)),
        };
        match stepped {
            Ok(registers) => self.registers = registers,
            Err(Error::Signal(_)) => self.skip(decoded),
            Err(other) => return Err(other),
        }
        Ok(())
    }

    /// Runs an instruction with its faulting memory operand moved to scratch memory.
    ///
    /// Two prefixes are put in front of it for one step. One cuts its address to 32 bits, and the other adds the base of
    /// `%gs`, which is set to make up the difference. So no register of the instruction has to change.
    fn step_on_scratch_memory(&mut self, decoded: &Decoded, access: &Access) -> Result<Registers, Error> {
        const PREFIXES: [u8; 2] = [0x65, 0x67];
        let mut registers = self.registers;
        registers.0.rip -= PREFIXES.len() as u64;
        registers.0.gs_base = 0;
        let prefixed = Decoded::new(&[&PREFIXES, &decoded.bytes[..]].concat(), registers.0.rip);
        let offset = prefixed.operand_address(&registers).filter(|_| {
            prefixed.instruction.memory_segment() == Register::GS
                && prefixed.instruction.next_ip() == decoded.instruction.next_ip()
                && self.machine.space.is_code(registers.0.rip)
        });
        registers.0.gs_base = self.machine.scratch - offset.ok_or(Error::Signal(libc::SIGSEGV))?;

        let contents = self.contents_at_fault(access);
        let process = &mut self.machine.process;
        process.write(self.machine.scratch, &contents)?;
        let code = process.read(registers.0.rip, PREFIXES.len())?;
        process.write(registers.0.rip, &PREFIXES)?;
        let stepped = process.step(&registers);
        process.write(registers.0.rip, &code)?;
        stepped.map(|mut after| {
            after.0.gs_base = self.registers.0.gs_base;
            after
        })
    }

    /// Goes past an instruction that cannot run. It moves the stack pointer as usual, and its other results are zero.
    fn skip(&mut self, decoded: &Decoded) {
        let instruction = &decoded.instruction;
        let stack = match instruction.mnemonic() {
            Mnemonic::Leave => self.registers.0.rbp.wrapping_add(8),
            _ => self.registers.0.rsp.wrapping_add_signed(instruction.stack_pointer_increment().into()),
        };
        for &register in &decoded.written {
            if let Some(whole) = self.registers.whole(register) {
                *whole = 0;
            }
        }
        (self.registers.0.rsp, self.registers.0.rip) = (stack, instruction.next_ip());
    }
}
