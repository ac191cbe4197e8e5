//! Works out each step's flow from its instruction. Where a rule cannot be sure, it drops the mark.

use lanewise_plan::{AccessKind, Action, Call, Callee, Function, Passed};
use lanewise_ptx::op::IntegerOp::{And, Bfe, Bfi, Lop3, Or, Prmt, Shf, Shl, Shr};
use lanewise_ptx::op::{AddressOp, AtomicOp, Op, WarpOp};
use lanewise_ptx::{Base, Instruction, Operand, Register, Type, Variable};

use super::flow::{Cell, Flow, Piece, Rule, ones};

fn cells_in(variable: &Variable) -> u32 {
    variable.bytes().div_ceil(8).min(1 << 13) as u32
}

fn piece(to: Cell, to_bit: u32, from: Cell, from_bit: u32, bits: u32) -> Piece {
    let mask = (ones(bits) & u64::MAX.unbounded_shr(to_bit)).unbounded_shl(from_bit);
    Piece { to, from, mask, rotation: to_bit.wrapping_sub(from_bit) }
}

/// The cell and the bit at a byte of a parameter or result that begins at cell `first`.
fn at_byte(first: u32, byte: u32, is_callees: bool) -> (Cell, u32) {
    (Cell { index: first + (byte / 8).min(1 << 13), is_callees }, byte % 8 * 8)
}

struct Builder<'a> {
    function: &'a Function,
    first_result: u32,
    first_register: u32,
    flow: Flow,
}

impl<'a> Builder<'a> {
    fn new(function: &'a Function) -> Self {
        let first_result = function.parameters.iter().map(cells_in).sum();
        let first_register = first_result + function.result.as_ref().map_or(0, cells_in);
        let flow = Flow {
            rule: Rule::Clean,
            decisive: Vec::new(),
            reads: Vec::new(),
            writes: Vec::new(),
            needs: Vec::new(),
            is_librarys: false,
        };
        Self { function, first_result, first_register, flow }
    }

    fn register(&self, register: Register) -> Cell {
        Cell { index: self.first_register + register.0, is_callees: false }
    }

    fn cell(&self, operand: &Operand) -> Option<Cell> {
        if let Operand::Register(register) | Operand::Not(register) = operand {
            Some(self.register(*register))
        } else {
            None
        }
    }

    fn cells(&self, registers: impl IntoIterator<Item = Register>) -> Vec<Cell> {
        registers.into_iter().map(|register| self.register(register)).collect()
    }

    fn width(&self, register: Register) -> u32 {
        self.function.registers[register.index()].bits()
    }

    /// From the bit `to_bit` of one operand and the bit `from_bit` of another.
    fn moved(&self, to: &Operand, to_bit: i64, from: &Operand, from_bit: i64, bits: i64) -> Option<Piece> {
        let [to_bit, from_bit, bits] = [to_bit, from_bit, bits].map(|count| count.clamp(0, 64) as u32);
        Some(piece(self.cell(to)?, to_bit, self.cell(from)?, from_bit, bits))
    }

    /// `ld.param` and `st.param`.
    fn parameter(&mut self, instruction: &Instruction) -> Option<Vec<Piece>> {
        let is_load = instruction.op().is_load();
        let (name, parts) = instruction.parameter_parts()?;
        let before = self.function.parameters.iter().take_while(|parameter| parameter.name != name);
        let first = if is_load { before.map(cells_in).sum() } else { self.first_result };
        let mut pieces: Vec<Piece> = Vec::new();
        for (offset, ty, element) in parts {
            let (cell, bit) = at_byte(first, offset, false);
            if is_load {
                pieces.extend(self.cell(element).map(|to| piece(to, 0, cell, bit, ty.bits())));
                continue;
            }
            if !self.flow.writes.contains(&cell) {
                self.flow.writes.push(cell);
                pieces.push(piece(cell, 0, cell, 0, 64));
            }
            pieces
                .iter_mut()
                .filter(|piece| piece.from == cell)
                .for_each(|piece| piece.mask &= !(ones(ty.bits()) << bit));
            pieces.extend(self.cell(element).map(|from| piece(cell, bit, from, 0, ty.bits())));
        }
        Some(pieces)
    }

    /// The instructions that only move bits about, by amounts that the code spells out.
    fn copy(&mut self, instruction: &Instruction) -> Option<Vec<Piece>> {
        let bits = i64::from(instruction.op().source_type()?.bits());
        let masked =
            |piece: Option<Piece>, mask: i64| piece.map(|piece| Piece { mask: piece.mask & mask as u64, ..piece });
        let pieces = match (instruction.op(), instruction.operands.as_slice()) {
            (Op::Memory(_), _) => return self.parameter(instruction),
            (Op::Move(_), [Operand::Vector(parts), from]) => {
                let each = bits / parts.len().max(1) as i64;
                (0..).zip(parts).map(|(index, to)| self.moved(to, 0, from, index * each, each)).collect()
            }
            (Op::Move(_), [to, Operand::Vector(parts)]) => {
                let each = bits / parts.len().max(1) as i64;
                (0..).zip(parts).map(|(index, from)| self.moved(to, index * each, from, 0, each)).collect()
            }
            (Op::Move(_) | Op::Address(AddressOp::ToGeneric(..) | AddressOp::FromGeneric(..)), [to, from]) => {
                vec![self.moved(to, 0, from, 0, bits)]
            }
            (Op::Convert { to: to_type, from: from_type, .. }, [to, from])
                if !to_type.is_float() && !from_type.is_float() =>
            {
                vec![self.moved(to, 0, from, 0, bits.min(to_type.bits().into()))]
            }
            (Op::Integer(And, _), [to, from, Operand::Int(mask)] | [to, Operand::Int(mask), from]) => {
                vec![masked(self.moved(to, 0, from, 0, bits), *mask)]
            }
            (Op::Integer(Or, _), [to, from, Operand::Int(mask)] | [to, Operand::Int(mask), from]) => {
                vec![masked(self.moved(to, 0, from, 0, bits), !mask)]
            }
            (Op::Integer(Shl, _), [to, from, Operand::Int(by @ 0..)]) => vec![self.moved(to, *by, from, 0, bits - by)],
            (Op::Integer(Shr, _), [to, from, Operand::Int(by @ 0..)]) => vec![self.moved(to, 0, from, *by, bits - by)],
            (Op::Integer(Bfe, _), [to, from, Operand::Int(start), Operand::Int(length)]) => {
                vec![self.moved(to, 0, from, *start, *length)]
            }
            (Op::Integer(Bfi, _), [to, field, rest, Operand::Int(start @ 0..64), Operand::Int(length @ 0..=64)]) => {
                let hole = (ones(*length as u32) << start) as i64;
                vec![self.moved(to, *start, field, 0, *length), masked(self.moved(to, 0, rest, 0, bits), !hole)]
            }
            (Op::Integer(Prmt(None), _), [to, low, high, Operand::Int(selectors)]) => {
                let byte = |index: i64, selector: i64| {
                    self.moved(to, 8 * index, if selector & 4 == 0 { low } else { high }, selector % 4 * 8, 8)
                };
                (0..4).map(|index| byte(index, selectors >> (4 * index) & 7)).collect()
            }
            _ => return None,
        };
        Some(pieces.into_iter().flatten().collect())
    }

    fn computation(&self, sources: Vec<Register>, source_bits: u32, is_paired: bool) -> Rule {
        let sources = sources.into_iter().map(|register| (self.register(register), ones(source_bits))).collect();
        let first = self.flow.writes.first().map(|cell| Register(cell.index - self.first_register));
        Rule::Compute { sources, bits: ones(first.map_or(0, |register| self.width(register))), is_paired }
    }

    fn compute(&mut self, instruction: &Instruction) -> Rule {
        if let Some(pieces) = self.copy(instruction) {
            return Rule::Copy(pieces);
        }
        let (rule, needs) = match (instruction.op(), instruction.sources()) {
            (Op::Integer(op @ (And | Or), ty), &[Operand::Register(a), Operand::Register(b)]) => {
                let sources = [a, b].map(|register| self.register(register));
                (Rule::Mask { sources, is_and: op == And, is_predicate: ty == Type::Pred }, vec![a, b])
            }
            (Op::Integer(op @ (Shl | Shr), ty), &[Operand::Register(source), Operand::Register(by)]) => {
                (Rule::Shift { source: self.register(source), is_left: op == Shl, bits: ones(ty.bits()) }, vec![by])
            }
            (Op::Select(_), [a, b, Operand::Register(predicate)]) => (
                Rule::Select { choices: [a, b].map(|choice| self.cell(choice)), predicate: self.register(*predicate) },
                vec![*predicate],
            ),
            (Op::Integer(Bfe | Bfi | Prmt(_) | Shf { .. } | Lop3, _) | Op::SelectBySign { .. }, _) => {
                (Rule::Clean, Vec::new())
            }
            (Op::Convert { from, .. }, _) => (self.computation(instruction.reads(), from.bits(), false), Vec::new()),
            (op, _) => {
                let is_paired = matches!(op.source_type(), Some(Type::F16x2 | Type::Bf16x2));
                (self.computation(instruction.reads(), 64, is_paired), Vec::new())
            }
        };
        self.flow.needs = needs;
        rule
    }

    fn call(&mut self, call: &Call) -> Rule {
        if let Callee::External(name) = &call.callee {
            // All but the start of a vector, `Dv` in a mangled name, may be padding, and some builtins only pick among their arguments.
            let firsts =
                call.arguments.iter().filter_map(|argument| argument.parts.iter().find(|part| part.offset == 0));
            let width = |ty: Type| if name.contains("Dv") { 8 } else { ty.bits() };
            let picks = name.contains("select") || name.contains("shuffle");
            let sources =
                firsts.filter(|_| !picks).filter_map(|part| Some((self.cell(&part.operand)?, ones(width(part.ty)))));
            return Rule::Compute { sources: sources.collect(), bits: u64::MAX, is_paired: false };
        }
        if let Callee::Pointer(pointer) = call.callee {
            self.flow.decisive.push(self.register(pointer));
        }
        let mut pieces = Vec::new();
        let mut first = 0;
        for Passed { declaration, parts } in &call.arguments {
            for part in parts {
                let (to, bit) = at_byte(first, part.offset, true);
                pieces.extend(self.cell(&part.operand).map(|from| piece(to, bit, from, 0, part.ty.bits())));
            }
            first += cells_in(declaration);
        }
        let end = first + call.result.as_ref().map_or(0, |result| cells_in(&result.declaration));
        self.flow.writes = (0..end).map(|index| Cell { index, is_callees: true }).collect();
        Rule::Copy(pieces)
    }

    fn access(&mut self, access: &lanewise_plan::Access) -> Rule {
        let elements = |index: usize| {
            let operand = access.instruction.operands.get(index);
            operand.into_iter().flat_map(Operand::elements).map(|element| self.cell(element)).collect()
        };
        let (loaded, stored) = match access.kind {
            AccessKind::Load => (elements(0), Vec::new()),
            AccessKind::Store => (Vec::new(), elements(1)),
            AccessKind::Atomic => (elements(0), elements(2)),
            AccessKind::Barrier => (Vec::new(), vec![None]),
        };
        if let Base::Register(base) = access.base {
            self.flow.decisive.push(self.register(base));
        }
        let combines =
            access.atomic_op().is_some_and(|op| !matches!(op, AtomicOp::Exchange | AtomicOp::And | AtomicOp::Or));
        Rule::Access { loaded, stored, element_bytes: access.element_bytes(), combines }
    }

    fn finish(mut self, rule: Rule) -> Flow {
        self.flow.reads = match &rule {
            Rule::Begin(_) | Rule::Clean | Rule::Access { .. } | Rule::Shuffle(_) => Vec::new(),
            Rule::Copy(pieces) => pieces.iter().map(|piece| piece.from).collect(),
            Rule::Compute { sources, .. } => sources.iter().map(|source| source.0).collect(),
            Rule::Mask { sources, .. } => sources.to_vec(),
            Rule::Shift { source, .. } => vec![*source],
            Rule::Select { choices, predicate } => choices.iter().flatten().chain([predicate]).copied().collect(),
        };
        Flow { rule, ..self.flow }
    }
}

impl Flow {
    pub fn begin(function: &Function) -> Self {
        let builder = Builder::new(function);
        let first = builder.first_register;
        builder.finish(Rule::Begin(first..first + function.registers.len() as u32))
    }

    /// What to follow just before an action. `None` for one that no mark can reach.
    pub fn before(function: &Function, action: &Action, is_librarys: bool) -> Option<Self> {
        let mut builder = Builder::new(function);
        builder.flow.is_librarys = is_librarys;
        builder.flow.writes = builder.cells(action.writes());
        let rule = match action {
            Action::Jump { guard: Some(_), .. } | Action::Switch { .. } => {
                builder.flow.decisive = builder.cells(action.reads());
                Rule::Clean
            }
            Action::Call(call) => builder.call(call),
            Action::Compute(instruction) => builder.compute(instruction),
            Action::Access(access) => builder.access(access),
            Action::Sync(sync) => match sync.instruction.op() {
                Op::Warp(WarpOp::Shuffle(_)) => {
                    Rule::Shuffle(sync.instruction.sources().first().and_then(|value| builder.cell(value)))
                }
                Op::Barrier(_) | Op::Warp(WarpOp::Vote(_) | WarpOp::Match { .. } | WarpOp::Reduce(..)) => {
                    builder.computation(action.reads(), 64, false)
                }
                _ => Rule::Clean,
            },
            _ if builder.flow.writes.is_empty() => return None,
            _ => Rule::Clean,
        };
        Some(builder.finish(rule))
    }

    /// What to follow in the caller once a call to a function has returned.
    pub fn after(function: &Function, call: &Call) -> Self {
        let mut builder = Builder::new(function);
        let first = call.arguments.iter().map(|argument| cells_in(&argument.declaration)).sum();
        let part = |part: &lanewise_plan::Part| {
            let (from, bit) = at_byte(first, part.offset, true);
            Some(piece(builder.cell(&part.operand)?, 0, from, bit, part.ty.bits()))
        };
        let pieces: Vec<Piece> = call.result_parts().iter().filter_map(part).collect();
        builder.flow.writes = pieces.iter().map(|piece| piece.to).collect();
        builder.finish(Rule::Copy(pieces))
    }
}
