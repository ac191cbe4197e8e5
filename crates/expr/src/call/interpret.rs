//! Runs one thread's PTX, with the simulator's arithmetic. Refuses whatever another thread could notice.

use std::collections::HashMap;

use lanewise_ptx::op::{self, AddressOp, Control, MemoryOp};
use lanewise_ptx::{Base, Function, Initializer, Instruction, Op, Operand, Space, Statement, Type, Variable};
use lanewise_symbols::demangle;

use super::memory::{Memory, Word};
use super::{Call, Home, Library};
use crate::eval::{locate, scalar};
use crate::{Machine, Missing, Reading, Shape, Special};

const MAX_INSTRUCTIONS: u32 = 1 << 20;
const MAX_CALL_DEPTH: usize = 1024;
const MAX_CONSTANT_BYTES: u64 = 1 << 16;

struct Frame {
    function: usize,
    /// The index of a statement.
    next: usize,
    registers: Vec<Word>,
    start: u64,
    /// The addresses of the caller's variables that hold them.
    parameters: Vec<u64>,
    result: Option<u64>,
}

pub struct Interpreter<'a> {
    library: &'a Library,
    shape: Shape,
    pub memory: Memory<'a>,
    frame: Frame,
    callers: Vec<Frame>,
    /// The lambda has done its work once it has stored an address here.
    out: u64,
    /// The module's variables that have been found.
    globals: HashMap<&'a str, u64>,
}

fn refused<T>(reason: impl Into<String>) -> Reading<T> {
    Err(Missing::Uncallable(reason.into()))
}

fn unsupported<T>(instruction: &Instruction) -> Reading<T> {
    refused(format!("it runs `{}`", instruction.spelling()))
}

fn spilled(memory: &mut Memory, word: Word) -> Reading<u64> {
    let address = memory.push(8)?;
    memory.store(address, 8, word).map(|()| address)
}

fn enter(
    library: &Library,
    memory: &mut Memory,
    name: &str,
    parameters: Vec<u64>,
    result: Option<u64>,
) -> Reading<Frame> {
    let Some(&function) = library.indices.get(name) else {
        return match name {
            "__assertfail" => refused("it fails an assertion"),
            "vprintf" | "malloc" | "free" => Err(Missing::SideEffect),
            _ => refused(format!("`{}` is defined in another file", demangle(name))),
        };
    };
    let registers = vec![Word::UNASSIGNED; library.module.functions[function].registers.len()];
    let start = memory.push(library.prepared[function].frame_bytes)?;
    Ok(Frame { function, next: 0, registers, start, parameters, result })
}

impl<'a> Interpreter<'a> {
    pub fn start(call: &'a Call, thread: &'a dyn Machine) -> Reading<Self> {
        let library = &*call.routine.library;
        let mut memory = Memory::new(thread);
        let closure = memory.push(8 * call.captures.len() as u64 + 8)?;
        for (captured, meaning) in call.routine.captures.iter().zip(&call.captures) {
            let pointer = match locate(meaning, thread) {
                _ if captured.name == "this" => memory.word(scalar(meaning, thread)),
                Some(found) => {
                    let address = found.map(|(location, _)| memory.lend(location, captured.bytes));
                    memory.word(address)
                }
                None => Word::known(spilled(&mut memory, Word::known(scalar(meaning, thread)?))?),
            };
            memory.store(closure.wrapping_add(captured.offset), 8, pointer)?;
        }
        let out = memory.push(8)?;
        let mut words = vec![Word::known(closure), Word::known(out)];
        for argument in &call.arguments {
            let word = memory.word(scalar(argument, thread));
            let ty = argument.scalar();
            words.push(if ty.is_signed() { word.sign_extended(8 * ty.bytes() as u32) } else { word });
        }
        let parameters = words.into_iter().map(|word| spilled(&mut memory, word)).collect::<Reading<_>>()?;
        let frame = enter(library, &mut memory, &call.routine.symbol, parameters, None)?;
        Ok(Self { library, shape: call.shape, memory, frame, callers: Vec::new(), out, globals: HashMap::new() })
    }

    /// Gives the address of the result.
    pub fn finish(&mut self) -> Reading<u64> {
        for _ in 0..MAX_INSTRUCTIONS {
            let Some(instruction) = self.next_instruction() else {
                self.leave()?;
                continue;
            };
            let is_skipped = |guard: lanewise_ptx::Guard| {
                Ok((self.known(&guard.predicate.into(), Type::Pred)? != 0) == guard.negated)
            };
            if instruction.guard.map_or(Ok(false), is_skipped)? {
                continue;
            }
            self.execute(instruction)?;
            if self.callers.is_empty() && instruction.op().is_store() {
                let stored = self.memory.load(self.out, 8);
                if stored.unknown == 0 {
                    return Ok(stored.bits);
                }
            }
        }
        refused("it runs over a million instructions")
    }

    fn function(&self) -> &'a Function {
        &self.library.module.functions[self.frame.function]
    }

    fn next_instruction(&mut self) -> Option<&'a Instruction> {
        loop {
            let statement = self.function().statements().get(self.frame.next)?;
            self.frame.next += 1;
            if let Statement::Instruction(_, instruction) = statement {
                return Some(instruction);
            }
        }
    }

    fn leave(&mut self) -> Reading<()> {
        self.memory.pop_to(self.frame.start);
        self.frame = self.callers.pop().ok_or(Missing::NotAssigned)?;
        Ok(())
    }

    /// The recorded program's own variable, or else the first value of one that only the call has.
    fn place_global(&mut self, variable: &Variable) -> Reading<u64> {
        // Literals are numbered afresh in each compile.
        let is_literal =
            variable.name.starts_with('$') || variable.name.starts_with("__") && !variable.initial.is_empty();
        if let Some(address) = self.memory.thread.address_of_symbol(&variable.name).filter(|_| !is_literal) {
            return address;
        }
        if variable.space == Space::Shared {
            return Err(Missing::NotWritten);
        }
        if variable.bytes() > MAX_CONSTANT_BYTES {
            return refused(format!("the kernel does not have `{}`", demangle(&variable.name)));
        }
        let word = |index: u64| match variable.initial.get(index as usize) {
            Some(Initializer::Bits(bits)) => Word::known(*bits),
            Some(Initializer::Address { .. }) => self.memory.word(Err(Missing::NoAddress)),
            None => Word::known(0),
        };
        let words: Vec<Word> = (0..variable.length.unwrap_or(1)).map(word).collect();
        Ok(self.memory.add_constant(&words, variable.ty.bytes().min(8)))
    }

    /// In the symbol's own space.
    fn address_of(&mut self, name: &'a str) -> Reading<u64> {
        let home = match self.library.prepared[self.frame.function].homes.get(name) {
            Some(Home::Frame(offset)) => Some(self.frame.start + offset),
            Some(Home::Parameter(index)) => self.frame.parameters.get(*index).copied(),
            Some(Home::Result) => self.frame.result,
            None => self.globals.get(name).copied(),
        };
        if let Some(address) = home {
            return Ok(address);
        }
        let mut variables = self.function().variables.iter().chain(&self.library.module.variables);
        let Some(variable) = variables.find(|variable| variable.name == name) else {
            return refused(format!("it takes the address of `{}`", demangle(name)));
        };
        let address = self.place_global(variable)?.wrapping_sub(self.memory.window(variable.space));
        self.globals.insert(name, address);
        Ok(address)
    }

    fn special(&self, register: op::Special) -> Option<u32> {
        let thread = |axis: usize| self.memory.special(Special::Thread(axis as u8));
        let [width, height, _] = self.shape.block;
        Some(match register {
            op::Special::Thread(axis) => thread(axis),
            op::Special::Block(axis) => self.memory.special(Special::Block(axis as u8)),
            op::Special::BlockSize(axis) => self.shape.block[axis],
            op::Special::GridSize(axis) => self.shape.grid[axis],
            op::Special::Lane => (thread(0) + width * (thread(1) + height * thread(2))) % 32,
            op::Special::WarpSize => 32,
            _ => return None,
        })
    }

    fn read(&mut self, operand: &'a Operand, ty: Type) -> Reading<Word> {
        let word = match operand {
            Operand::Symbol(name, offset) => Word::known(self.address_of(name)?.wrapping_add_signed(*offset)),
            Operand::Vector(elements) => {
                let width = field_bits(ty, elements)?;
                let mut whole = Word::known(0);
                for (index, element) in (0..).zip(elements) {
                    whole = whole.with_field(index * width, self.read(element, ty)?.field(0, width));
                }
                whole
            }
            plain => self.read_plain(plain, ty)?,
        };
        Ok(word.field(0, ty.bits().min(64)))
    }

    fn read_plain(&self, operand: &Operand, ty: Type) -> Reading<Word> {
        let bits = match operand {
            Operand::Register(register) => return Ok(self.frame.registers[register.index()]),
            Operand::Not(register) => self.known(&(*register).into(), Type::Pred)? ^ 1,
            Operand::Special(_) if let Some(value) = operand.special().and_then(|which| self.special(which)) => {
                value.into()
            }
            _ => lanewise_sim::literal(operand, ty).map_or_else(|| refused(format!("it reads `{operand}`")), Ok)?,
        };
        Ok(Word::known(bits))
    }

    /// For what decides where to go or what to touch, and so must have a value now.
    fn known(&self, operand: &Operand, ty: Type) -> Reading<u64> {
        self.memory.value(self.read_plain(operand, ty)?.field(0, ty.bits()))
    }

    fn write(&mut self, operand: &Operand, ty: Type, word: Word) -> Reading<()> {
        match operand {
            Operand::Register(register) => {
                let extended = if ty.is_signed() { word.sign_extended(ty.bits()) } else { word };
                let width = self.function().registers[register.index()].ty.bits().min(64);
                self.frame.registers[register.index()] = extended.field(0, width);
            }
            Operand::Vector(elements) => {
                let width = field_bits(ty, elements)?;
                for (index, element) in (0..).zip(elements) {
                    self.write(element, ty.untyped(), word.field(index * width, width))?;
                }
            }
            Operand::Sink => {}
            _ => return refused(format!("it writes `{operand}`")),
        }
        Ok(())
    }

    fn execute(&mut self, instruction: &'a Instruction) -> Reading<()> {
        match (instruction.op(), &instruction.operands[..]) {
            (op, _) if op.source_type() == Some(Type::B128) => unsupported(instruction),
            (Op::Move(ty), [to, from]) => {
                let word = self.read(from, ty)?;
                self.write(to, ty.untyped(), word)
            }
            (Op::Address(op @ (AddressOp::ToGeneric(space, ty) | AddressOp::FromGeneric(space, ty))), [to, from]) => {
                let window = self.memory.window(space);
                let shift = if matches!(op, AddressOp::ToGeneric(..)) { window } else { window.wrapping_neg() };
                let word = self.read(from, ty)?;
                let moved = if word.unknown == 0 { Word::known(word.bits.wrapping_add(shift)) } else { word.spoilt() };
                self.write(to, ty, moved)
            }
            (Op::Memory(access), _) => self.access(instruction, access),
            (Op::Control(control), _) => self.control(instruction, control),
            (Op::Hint | Op::Timing | Op::Fence(_), _) => Ok(()),
            (Op::Barrier(_) | Op::Warp(_) | Op::Matrix(_) | Op::ActiveMask, _) => refused("it needs other threads"),
            _ => self.compute(instruction),
        }
    }

    fn compute(&mut self, instruction: &'a Instruction) -> Reading<()> {
        let formula = self.library.formulas.get(&instruction.op());
        let Some(formula) = formula
            .filter(|formula| instruction.has_destination() && formula.sources.len() == instruction.sources().len())
        else {
            return unsupported(instruction);
        };
        let mut words = [Word::known(0); 4];
        for ((word, operand), &ty) in words.iter_mut().zip(instruction.sources()).zip(&formula.sources) {
            *word = self.read(operand, ty)?;
        }
        let is_division = matches!(instruction.op(), Op::Integer(op::IntegerOp::Div | op::IntegerOp::Rem, _));
        let result = match words.iter().find(|word| word.unknown != 0) {
            Some(unknown) => unknown.spoilt(),
            None if is_division && words[1].bits == 0 => return Err(Missing::DivisionByZero),
            None => Word::known(formula.apply(words.map(|word| word.bits))),
        };
        match (&instruction.operands[0], instruction.op()) {
            (Operand::Pair(truth, opposite), Op::Compare(_)) => {
                self.write(truth, Type::Pred, result.field(0, 1))?;
                self.write(opposite, Type::Pred, result.field(1, 1))
            }
            (only, _) => self.write(only, formula.result, result),
        }
    }

    fn access(&mut self, instruction: &'a Instruction, access: op::Memory) -> Reading<()> {
        let (Some((base, offset)), Some(data)) = (instruction.address(), instruction.data()) else {
            return unsupported(instruction);
        };
        let start = match base {
            Base::Register(register) => self.known(&(*register).into(), Type::U64)?,
            Base::Symbol(name) => self.address_of(name)?,
            Base::Absolute => 0,
        };
        let start = start.wrapping_add_signed(offset).wrapping_add(self.memory.window(access.space));
        let bytes = u64::from(access.ty.bytes());
        for (index, element) in (0..).zip(data.elements()) {
            let address = start.wrapping_add(index * bytes);
            match access.operation {
                MemoryOp::Load => {
                    let word = self.memory.load(address, bytes);
                    self.write(element, access.ty, word)?;
                }
                MemoryOp::Store => {
                    let word = self.read(element, access.ty)?;
                    self.memory.store(address, bytes, word)?;
                }
                MemoryOp::Atomic(_) | MemoryOp::Reduce(_) => return Err(Missing::SideEffect),
            }
        }
        Ok(())
    }

    fn jump(&mut self, label: Option<&str>) -> Option<()> {
        self.frame.next = *self.library.prepared[self.frame.function].labels.get(label?)?;
        Some(())
    }

    fn addresses(&mut self, list: Option<&'a Operand>) -> Reading<Vec<u64>> {
        let Some(Operand::List(names)) = list else { return Ok(Vec::new()) };
        names.iter().map(|name| self.address_of(name.symbol().unwrap_or_default())).collect()
    }

    fn control(&mut self, instruction: &'a Instruction, control: Control) -> Reading<()> {
        let first = instruction.sources().first();
        let went = match (control, first) {
            (Control::Branch, _) => self.jump(first.and_then(Operand::symbol)),
            (Control::Switch, Some(index)) => {
                let index = self.known(index, Type::U32)? as usize;
                let list = instruction.operands.get(1).and_then(Operand::symbol);
                let target = self.function().statements().iter().find_map(|statement| match statement {
                    Statement::BranchTargets(name, targets) if Some(name.as_str()) == list => targets.get(index),
                    _ => None,
                });
                self.jump(target.map(String::as_str))
            }
            (Control::Call, _) if self.callers.len() == MAX_CALL_DEPTH => return refused("its calls nest too deeply"),
            (Control::Call, Some(Operand::Symbol(name, _))) => {
                let result = self.addresses(instruction.operands.first())?.pop();
                let parameters = self.addresses(instruction.sources().get(1))?;
                let callee = enter(self.library, &mut self.memory, name, parameters, result)?;
                self.callers.push(std::mem::replace(&mut self.frame, callee));
                Some(())
            }
            (Control::Call, _) => return refused("it calls a virtual function, or through a pointer"),
            (Control::Return, _) => return self.leave(),
            (Control::Exit | Control::Trap, _) => return refused("it ends the thread"),
            (Control::Switch, None) => None,
        };
        went.map_or_else(|| unsupported(instruction), Ok)
    }
}

/// Of each element, where a `mov` packs or unpacks a vector.
fn field_bits(ty: Type, elements: &[Operand]) -> Reading<u32> {
    let width = ty.bits().checked_div(elements.len() as u32).filter(|&width| width >= 8 && ty.bits() <= 64);
    width.map_or_else(|| refused("it has a vector of this width"), Ok)
}
