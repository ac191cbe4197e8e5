//! The span of each register, and what an instruction or a branch makes of it.

use lanewise_launch::{Argument, Launch};
use lanewise_ptx::op::{AddressOp, Comparison, Finish, IntegerOp, Op, Part, Relation, Special};
use lanewise_ptx::{Instruction, Operand, Register, Space, Type, Variable};
use rustc_hash::FxHashMap;

use super::span::{Anchor, Span};
use crate::{Action, Function, Plan};

/// An address this near a shared or local variable is still in its window, where a conversion keeps distances.
const MAX_WINDOW_OFFSET: i128 = 1 << 18;

pub struct Registers<'a> {
    function: &'a Function,
    pub launch: &'a Launch,
    pub variables: Vec<&'a Variable>,
    indices: FxHashMap<&'a str, u32>,
    pub spans: Vec<Span>,
}

fn is_integer(ty: Type) -> bool {
    !ty.is_float() && ty.bits() <= 64
}

/// The orders that two numbers can be in.
fn possible_orders(a: Span, b: Span) -> [bool; 3] {
    [a.low < b.high, a.low <= b.high && b.low <= a.high, a.high > b.low]
}

/// Those of `a` that some of `b` is in this relation to.
fn satisfying(a: Span, Relation { less, equal, greater, .. }: Relation, b: Span) -> Option<Span> {
    let gap = i128::from(!equal);
    a.within(if less { a.low } else { b.low + gap }, if greater { a.high } else { b.high - gap })
}

/// Of two numbers, as the instruction's type reads them.
fn arithmetic(op: IntegerOp, ty: Type, a: Span, b: Span) -> Option<Span> {
    let are_natural = a.low >= 0 && b.low >= 0;
    let common_zeros = a.zeros.min(b.zeros);
    Some(match op {
        IntegerOp::Mul(Part::Low | Part::Wide) => a.times(b)?,
        IntegerOp::Div if are_natural && b.low > 0 => Span::between(a.low / b.high, a.high / b.low),
        IntegerOp::Rem if are_natural && b.low > 0 => Span::between(0, a.high.min(b.high - 1)),
        IntegerOp::Min => Span { low: a.low.min(b.low), high: a.high.min(b.high), zeros: common_zeros, ..a },
        IntegerOp::Max => Span { low: a.low.max(b.low), high: a.high.max(b.high), zeros: common_zeros, ..a },
        IntegerOp::And if ty == Type::Pred => Span::between(a.low & b.low, a.high & b.high),
        IntegerOp::Or if ty == Type::Pred => Span::between(a.low | b.low, a.high | b.high),
        IntegerOp::And if are_natural => {
            Span { zeros: a.zeros.max(b.zeros), ..Span::any(ty.bits()) }.within(0, a.high.min(b.high))?
        }
        IntegerOp::Or | IntegerOp::Xor if are_natural => {
            let all_ones = (a.high.max(b.high) as u128 + 1).next_power_of_two() as i128 - 1;
            Span { zeros: common_zeros, ..Span::any(ty.bits()) }.within(0, all_ones)?
        }
        _ => return None,
    })
}

impl<'a> Registers<'a> {
    /// `function` is the entry's, since only its parameters are the launch's arguments.
    pub fn new(plan: &'a Plan, function: &'a Function, launch: &'a Launch) -> Self {
        let variables: Vec<&Variable> = plan.variables.iter().chain(&function.locals).collect();
        let indices = variables.iter().map(|variable| &*variable.name).zip(0..).collect();
        let spans = function.registers.iter().map(|ty| Span::any(ty.bits())).collect();
        Self { function, launch, variables, indices, spans }
    }

    pub fn bits(&self, register: Register) -> u32 {
        self.function.registers[register.index()].bits().min(64)
    }

    pub fn anchor(&self, name: &str) -> Option<Anchor> {
        Some(Anchor { variable: *self.indices.get(name)?, is_generic: false })
    }

    pub fn space(&self, anchor: Anchor) -> Space {
        self.variables[anchor.variable as usize].space
    }

    pub fn of(&self, operand: &Operand) -> Option<Span> {
        match operand {
            Operand::Register(register) => Some(self.spans[register.index()]),
            &Operand::Int(number) => Some(Span::exactly(number.into())),
            Operand::Symbol(name, offset) => {
                Some(Span { anchor: Some(self.anchor(name)?), ..Span::exactly((*offset).into()) })
            }
            _ => self.special(operand.special()?),
        }
    }

    pub fn number(&self, operand: &Operand, ty: Type) -> Option<Span> {
        match operand {
            &Operand::Int(number) if ty == Type::Pred => Some(Span::exactly((number != 0).into())),
            _ => Some(self.of(operand).filter(|_| is_integer(ty))?.read_as(ty)),
        }
    }

    fn special(&self, special: Special) -> Option<Span> {
        let Launch { block, grid, .. } = self.launch;
        Some(match special {
            Special::Thread(axis) => Span::between(0, i128::from(*block.0.get(axis)?) - 1),
            Special::Block(axis) => Span::between(0, i128::from(*grid.0.get(axis)?) - 1),
            Special::BlockSize(axis) => Span::exactly((*block.0.get(axis)?).into()),
            Special::GridSize(axis) => Span::exactly((*grid.0.get(axis)?).into()),
            Special::LocalSize(axis) => Span::between(1, (*block.0.get(axis)?).into()),
            Special::GlobalOffset(axis) => Span::exactly((*self.launch.global_offset.get(axis)?).into()),
            Special::GlobalSize(axis) if axis < 3 => Span::exactly(self.launch.global_size(axis).into()),
            _ => return None,
        })
    }

    fn argument(&self, name: &str, offset: u32, ty: Type) -> Option<Span> {
        let index = self.function.parameters.iter().position(|parameter| parameter.name == name)?;
        let Argument::Bytes(bytes) = self.launch.arguments.get(index).filter(|_| is_integer(ty))? else { return None };
        let bytes = bytes.get(offset as usize..)?.get(..ty.bytes() as usize)?;
        Some(Span::exactly(bytes.iter().rev().fold(0, |number, &byte| number << 8 | i128::from(byte))).read_as(ty))
    }

    /// The same address, generic or in its own space.
    fn converted(&self, address: Span, space: Space, is_generic: bool) -> Option<Span> {
        let Some(anchor) = address.anchor else { return (space == Space::Global).then_some(address) };
        let is_in_window = address.low >= 0 && address.high < MAX_WINDOW_OFFSET;
        let is_sure = self.space(anchor) == space && (space == Space::Global || is_in_window);
        (is_sure && anchor.is_generic != is_generic)
            .then_some(Span { anchor: Some(Anchor { is_generic, ..anchor }), ..address })
    }

    fn integer(&self, op: IntegerOp, ty: Type, sources: &[Operand]) -> Option<Span> {
        let number = |operand| self.number(operand, ty);
        let distance = |operand| self.number(operand, Type::U32)?.constant().filter(|&bits| bits < ty.bits().into());
        match (op, sources) {
            (IntegerOp::Add, [a, b]) => self.of(a)?.plus(self.of(b)?),
            (IntegerOp::Sub, [a, b]) => self.of(a)?.minus(self.of(b)?),
            (IntegerOp::Mad(Part::Low | Part::Wide), [a, b, c]) => number(a)?.times(number(b)?)?.plus(self.of(c)?),
            (IntegerOp::Shl, [a, bits]) => self.of(a)?.times(Span::exactly(1 << distance(bits)?)),
            (IntegerOp::Shr, [a, bits]) => {
                let a = number(a)?;
                let bits = distance(bits)?;
                Some(Span::between(a.low >> bits, a.high >> bits))
            }
            (IntegerOp::Not, [a]) => Span::exactly(-1).minus(number(a)?),
            (_, [a, b]) => arithmetic(op, ty, number(a)?, number(b)?),
            _ => None,
        }
    }

    fn result(&self, instruction: &Instruction, bits: u32) -> Option<Span> {
        match (instruction.op(), instruction.sources()) {
            (Op::Move(Type::Pred), [value]) => self.number(value, Type::Pred),
            (Op::Move(ty), [value]) if is_integer(ty) => self.of(value),
            (Op::Select(ty), [a, b, _]) if is_integer(ty) => Some(self.of(a)?.join(self.of(b)?, bits)),
            (Op::Integer(op, ty), sources) if is_integer(ty) => self.integer(op, ty, sources),
            (Op::Convert { to, from, finish: Finish::PLAIN, .. }, [value]) if is_integer(to) && is_integer(from) => {
                let span = self.of(value)?;
                let is_shared = |anchor: Anchor| !anchor.is_generic && self.space(anchor) == Space::Shared;
                let is_small = span.low >= 0 && span.high < MAX_WINDOW_OFFSET && to.bits().min(from.bits()) >= 32;
                Some(if span.anchor.is_some_and(is_shared) && is_small { span } else { span.read_as(from).read_as(to) })
            }
            (Op::Address(AddressOp::ToGeneric(space, Type::U64)), [address]) => {
                self.converted(self.of(address)?, space, true)
            }
            (Op::Address(AddressOp::FromGeneric(space, Type::U64)), [address]) => {
                self.converted(self.of(address)?, space, false)
            }
            (Op::Compare(Comparison { relation, ty, result: Type::Pred, joined: None, .. }), [a, b]) => {
                let orders = possible_orders(self.number(a, ty)?, self.number(b, ty)?);
                let wanted = [relation.less, relation.equal, relation.greater];
                let may_give = |truth| orders.iter().zip(wanted).any(|(&may, holds)| may && holds == truth);
                Some(Span::between((!may_give(false)).into(), may_give(true).into()))
            }
            _ => None,
        }
    }

    fn set(&mut self, register: Register, span: Option<Span>) {
        let bits = self.bits(register);
        self.spans[register.index()] = span.map_or(Span::any(bits), |span| span.wrapped(bits));
    }

    pub fn apply(&mut self, action: &Action) {
        match action {
            Action::Compute(instruction) if let Some((name, parts)) = instruction.parameter_parts() => {
                for (offset, ty, to) in parts.filter(|_| instruction.op().is_load()) {
                    to.register().into_iter().for_each(|to| self.set(to, self.argument(name, offset, ty)));
                }
            }
            Action::Compute(instruction)
                if let Some(&Operand::Register(to)) = instruction.operands.first()
                    && instruction.has_destination() =>
            {
                self.set(to, self.result(instruction, self.bits(to)));
            }
            _ => action.writes().into_iter().for_each(|register| self.set(register, None)),
        }
    }

    /// Narrows whatever a predicate was worked out from by these actions, which have just run. `None` if it cannot
    /// have that value.
    pub fn assume(&mut self, predicate: Register, truth: bool, actions: &[&Action]) -> Option<()> {
        self.spans[predicate.index()].read_as(Type::Pred).within(truth.into(), truth.into())?;
        let Some(at) = actions.iter().rposition(|action| action.writes().contains(&predicate)) else { return Some(()) };
        let Action::Compute(instruction) = actions[at] else { return Some(()) };
        let sources = instruction.reads();
        let is_stale =
            actions[at..].iter().any(|action| action.writes().iter().any(|written| sources.contains(written)));
        if is_stale || instruction.operands[0] != predicate.into() {
            return Some(());
        }
        match (instruction.op(), instruction.sources()) {
            (Op::Integer(IntegerOp::Not, _), &[Operand::Register(negated)]) => self.assume(negated, !truth, actions),
            (Op::Compare(Comparison { relation, ty, joined: None, .. }), [a, b]) => {
                let [less, equal, greater] = [relation.less, relation.equal, relation.greater].map(|is| is == truth);
                self.narrow(a, Relation { less, equal, greater, unordered: false }, b, ty)?;
                self.narrow(b, Relation { less: greater, equal, greater: less, unordered: false }, a, ty)
            }
            _ => Some(()),
        }
    }

    fn narrow(&mut self, a: &Operand, relation: Relation, b: &Operand, ty: Type) -> Option<()> {
        if let Some(register) = a.register()
            && self.bits(register) == ty.bits()
            && self.spans[register.index()].anchor.is_none()
            && let (Some(a), Some(b)) = (self.number(a, ty), self.number(b, ty))
        {
            self.set(register, Some(satisfying(a, relation, b)?));
        }
        Some(())
    }
}
