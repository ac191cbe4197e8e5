//! Reads through copies, folds constants, and finds the accesses whose address is a fixed spot of the frame.

use std::collections::BTreeMap;

use lanewise_ptx::op::{AddressOp, Comparison, Finish, IntegerOp, Op, Part};
use lanewise_ptx::{Base, Instruction, Operand, Register, Space, Type};

use super::body::{Body, Guarded, Item, Kind, Role, Spot};
use super::{Position, fold};
use crate::graph::Liveness;
use crate::{Access, AccessKind, Action, Bounds, Probe, instruction};

#[derive(Clone, Copy, PartialEq)]
enum Fact {
    Constant(u64),
    Copy(Register),
    Address {
        spot: Spot,
        is_generic: bool,
    },
    /// Its low half and its high half.
    Pair(Register, Register),
    Half {
        of: Register,
        is_high: bool,
    },
    Undefined,
}

impl Fact {
    fn operands(self) -> [Option<Register>; 2] {
        match self {
            Self::Copy(of) | Self::Half { of, .. } => [Some(of), None],
            Self::Pair(low, high) => [Some(low), Some(high)],
            Self::Constant(_) | Self::Address { .. } | Self::Undefined => [None; 2],
        }
    }
}

/// The items so far, and what is known of each register after them.
struct Known<'a> {
    body: &'a mut Body,
    facts: Vec<Option<Fact>>,
    /// How many items there were once each register was last written.
    written_at: Vec<usize>,
    /// Written in one place, which every path to a read goes through.
    is_stable: Vec<bool>,
    /// No other path joins after so many items.
    joined_at: usize,
    /// The addresses that cells of the frame are known to hold, by object and offset.
    references: BTreeMap<(usize, i64), Fact>,
    position: Position,
}

pub fn values(body: &mut Body) {
    let n_registers = body.function.registers.len();
    let is_stable = Liveness::of(&mut body.items, n_registers).stable_names();
    let items = std::mem::take(&mut body.items);
    let facts = vec![None; n_registers];
    let written_at = vec![0; n_registers];
    let mut known = Known {
        body,
        facts,
        written_at,
        is_stable,
        joined_at: 0,
        references: BTreeMap::new(),
        position: Position::default(),
    };
    for Item { kind, position } in items {
        known.position = position;
        known.simplify(kind);
    }
}

/// At a label, another path may have done so.
fn may_change_frame(action: &Action) -> bool {
    match action {
        Action::Compute(instruction) => !instruction.op().is_pure() && !instruction.op().is_load(),
        Action::Probe(_) | Action::Jump { .. } => false,
        _ => true,
    }
}

impl Known<'_> {
    /// What a register was given, if the registers that this speaks of still hold what they did.
    fn fact(&self, register: Register) -> Option<Fact> {
        let fact = self.facts[register.index()]?;
        let written_at = self.written_at[register.index()];
        let mut operands = fact.operands().into_iter().flatten().map(Register::index);
        let holds = if written_at > self.joined_at {
            operands.all(|operand| self.written_at[operand] < written_at)
        } else {
            self.is_stable[register.index()] && operands.all(|operand| self.is_stable[operand])
        };
        holds.then_some(fact)
    }

    /// Anything that is known of a value, even if only which register has it.
    fn value(&self, operand: &Operand, ty: Type) -> Option<Fact> {
        match (operand, ty.bits()) {
            (&Operand::Register(register), _) => match self.fact(register) {
                Some(fact @ (Fact::Constant(_) | Fact::Address { .. } | Fact::Undefined | Fact::Copy(_))) => Some(fact),
                _ => Some(Fact::Copy(register)),
            },
            (&Operand::Int(value), 1) => Some(Fact::Constant((value != 0).into())),
            (&Operand::Int(value), _) if !ty.is_float() => Some(Fact::Constant(value as u64)),
            (&Operand::F32(bits), 32) => Some(Fact::Constant(bits.into())),
            (&Operand::F64(bits), 64) => Some(Fact::Constant(bits)),
            _ => None,
        }
    }

    fn push(&mut self, mut kind: Kind) {
        let now = self.body.items.len() + 1;
        kind.visit_registers(&mut |register, role| {
            if role != Role::Read {
                (self.facts[register.index()], self.written_at[register.index()]) = (None, now);
            }
        });
        self.body.items.push(Item { kind, position: self.position });
    }

    /// Writes the simplest item that gives a register a value. False where there is none.
    fn assign(&mut self, to: Register, fact: Fact) -> bool {
        let ty = self.body.type_of(to).untyped();
        let (kind, fact) = match (fact, ty.bits()) {
            (Fact::Undefined, _) => (Kind::Undefine(to), fact),
            (_, 8 | 128) => return false,
            (Fact::Constant(value), bits) => {
                let value = value & fold::ones(bits);
                (instruction!("mov.{ty}", to, value as i64).into(), Fact::Constant(value))
            }
            (Fact::Copy(from), bits) if self.body.type_of(from).bits() == bits => {
                (instruction!("mov.{ty}", to, from).into(), fact)
            }
            (Fact::Address { spot, is_generic }, 64) => (Kind::Address { to, spot, is_generic }, fact),
            _ => return false,
        };
        self.push(kind);
        self.facts[to.index()] = Some(fact);
        true
    }

    fn simplify(&mut self, mut kind: Kind) {
        kind.visit_registers(&mut |register, role| {
            if let (Role::Read, Some(Fact::Copy(original))) = (role, self.fact(*register)) {
                *register = original;
            }
        });
        let is_replaced = match &mut kind {
            &mut Kind::Address { to, spot, is_generic } => self.assign(to, Fact::Address { spot, is_generic }),
            &mut Kind::Undefine(to) => self.assign(to, Fact::Undefined),
            Kind::Access(guarded) => {
                self.resolve(guarded);
                self.pass_reference(guarded)
            }
            Kind::Action(action) => {
                if may_change_frame(action) {
                    self.references.clear();
                }
                self.action(action)
            }
            Kind::Begin(object) => {
                self.forget_references(object.0, i64::MIN..i64::MAX);
                false
            }
            Kind::Count(_) => false,
        };
        if !is_replaced {
            self.push(kind);
        }
    }

    fn forget_references(&mut self, object: usize, offsets: std::ops::Range<i64>) {
        while let Some((&cell, _)) = self.references.range((object, offsets.start)..(object, offsets.end)).next() {
            self.references.remove(&cell);
        }
    }

    /// Carries an address from a store to the loads of its cell. Says whether it has written an item in a load's place.
    fn pass_reference(&mut self, guarded: &Guarded) -> bool {
        let Access { kind, bytes, space, instruction, .. } = &guarded.access;
        let Some(spot) = guarded.fixed.filter(|&spot| self.body.is_sure(guarded, spot, self.position)) else {
            if *kind != AccessKind::Load && matches!(space, Space::Generic | Space::Local) {
                self.references.clear();
            }
            return false;
        };
        let cell = (spot.object.0, spot.offset);
        let whole = instruction.data().and_then(Operand::register).filter(|_| *bytes == 8);
        if *kind == AccessKind::Load {
            return whole
                .zip(self.references.get(&cell).copied())
                .is_some_and(|(to, address)| self.assign(to, address));
        }
        self.forget_references(spot.object.0, spot.offset - 7..spot.offset + i64::from(*bytes));
        if let Some(address @ Fact::Address { .. }) = whole.and_then(|from| self.fact(from)) {
            self.references.insert(cell, address);
        }
        false
    }

    /// Says whether it has written items in the action's place.
    fn action(&mut self, action: &mut Action) -> bool {
        match action {
            Action::Label(_) => self.joined_at = self.body.items.len(),
            Action::Jump { guard: jump_guard @ Some(_), .. } => {
                let Some(guard) = *jump_guard else { return false };
                let Some(Fact::Constant(truth)) = self.fact(guard.predicate) else { return false };
                *jump_guard = None;
                return (truth != 0) == guard.negated;
            }
            Action::Compute(instruction) => return self.compute(instruction).is_some(),
            Action::Probe(Probe::Require { holds, .. }) => return self.fact(*holds) == Some(Fact::Constant(1)),
            &mut Action::Probe(Probe::Peek { value, readable, address, bytes }) => {
                return self.peek((value, readable), address, bytes).is_some();
            }
            _ => {}
        }
        false
    }

    fn resolve(&mut self, guarded: &mut Guarded) {
        if let Bounds::Lent { start, bytes } = guarded.access.bounds
            && let (Some(Fact::Address { spot, .. }), Some(Fact::Constant(bytes))) =
                (self.fact(start), self.fact(bytes))
        {
            (guarded.within, guarded.access.bounds) = (Some((spot, bytes)), Bounds::Anywhere);
        }
        let Base::Register(base) = guarded.access.base else { return };
        let Some(Fact::Address { spot, is_generic }) = self.fact(base) else { return };
        let spot = Spot { offset: spot.offset.wrapping_add(guarded.access.offset), ..spot };
        let space = if is_generic { Space::Generic } else { Space::Local };
        if guarded.access.space == space && self.body.is_sure(guarded, spot, self.position) {
            guarded.fix(spot);
            guarded.within = Some((spot, guarded.access.bytes.into()));
        }
    }

    fn peek(&mut self, (value, readable): (Register, Register), address: Register, bytes: u32) -> Option<()> {
        let Fact::Address { spot, is_generic: true } = self.fact(address)? else { return None };
        let bits = 8 * bytes;
        let load = Access::of(instruction!("ld.local.u{bits}", value, Operand::Address(Base::Absolute, 0)))?;
        self.body.holds(spot, bytes, self.position).then(|| {
            let access = Access { bounds: Bounds::Proven, ..load };
            self.push(Kind::Access(Box::new(Guarded { access, fixed: Some(spot), within: None })));
            self.assign(readable, Fact::Constant(1));
        })
    }

    /// `None` where the instruction must stay as it is.
    fn compute(&mut self, instruction: &Instruction) -> Option<()> {
        match (instruction.op(), &instruction.operands[..]) {
            (Op::Move(ty), [Operand::Register(to), Operand::Vector(halves)]) => self.pack(instruction, ty, *to, halves),
            (Op::Move(ty), [Operand::Vector(halves), Operand::Register(from)]) => {
                self.unpack(instruction, ty, halves, *from)
            }
            (op, [Operand::Register(to), sources @ ..]) if op.is_pure() => {
                let ty = op.source_type().unwrap_or(Type::B64);
                let values: Vec<Fact> = sources.iter().map(|source| self.value(source, ty)).collect::<Option<_>>()?;
                let result = self.result(op, &values)?;
                self.assign(*to, result).then_some(())
            }
            _ => None,
        }
    }

    fn pack(&mut self, instruction: &Instruction, ty: Type, to: Register, halves: &[Operand]) -> Option<()> {
        let &[Operand::Register(low), Operand::Register(high)] = halves else { return None };
        let whole = match (self.fact(low), self.fact(high)) {
            (Some(Fact::Undefined), Some(Fact::Undefined)) => Some(Fact::Undefined),
            (Some(Fact::Constant(low)), Some(Fact::Constant(high))) if ty.bits() <= 64 => {
                Some(Fact::Constant(low | high << (ty.bits() / 2)))
            }
            (Some(Fact::Half { of, is_high: false }), Some(upper)) if upper == (Fact::Half { of, is_high: true }) => {
                self.value(&of.into(), ty)
            }
            _ => None,
        };
        if !whole.is_some_and(|whole| self.assign(to, whole)) {
            self.push(instruction.clone().into());
            self.facts[to.index()] = Some(Fact::Pair(low, high));
        }
        Some(())
    }

    fn unpack(&mut self, instruction: &Instruction, ty: Type, halves: &[Operand], from: Register) -> Option<()> {
        let &[Operand::Register(low), Operand::Register(high)] = halves else { return None };
        let is_movable = (32..=64).contains(&ty.bits());
        let parts = match self.fact(from).filter(|_| is_movable) {
            Some(Fact::Undefined) => Some([Fact::Undefined; 2]),
            Some(Fact::Constant(value)) => Some([value, value >> (ty.bits() / 2)].map(Fact::Constant)),
            // The second move must not read what the first has written.
            Some(Fact::Pair(first, second)) => {
                let parts = [self.value(&first.into(), ty)?, self.value(&second.into(), ty)?];
                (parts[1] != Fact::Copy(low)).then_some(parts)
            }
            _ => None,
        };
        if let Some([first, second]) = parts {
            return (self.assign(low, first) && self.assign(high, second)).then_some(());
        }
        self.push(instruction.clone().into());
        self.facts[low.index()] = Some(Fact::Half { of: from, is_high: false });
        self.facts[high.index()] = Some(Fact::Half { of: from, is_high: true });
        Some(())
    }

    fn result(&self, op: Op, values: &[Fact]) -> Option<Fact> {
        use Fact::{Address, Constant, Copy, Undefined};
        use IntegerOp::{Add, Mul, Or};
        let constant = |fact: &Fact| if let Constant(value) = fact { Some(*value) } else { None };
        if let Some(constants) = values.iter().map(constant).collect::<Option<Vec<u64>>>() {
            return fold::result(op, &constants).map(Constant);
        }
        let moved = |spot: Spot, by: u64| Spot { offset: spot.offset.wrapping_add(by as i64), ..spot };
        Some(match (op, values) {
            (Op::Move(_), &[value]) => value,
            (Op::Convert { to, from, finish: Finish::PLAIN, .. }, &[value])
                if !to.is_float()
                    && !from.is_float()
                    && (value == Undefined || to.bits() == 64 && from.bits() == 64) =>
            {
                value
            }
            (Op::Select(_), &[first, second, Constant(truth)]) => [second, first][usize::from(truth != 0)],
            (
                Op::Integer(Add, _),
                &[Address { spot, is_generic }, Constant(by)] | &[Constant(by), Address { spot, is_generic }],
            ) => Address { spot: moved(spot, by), is_generic },
            // Compilers add a small offset to an aligned address by setting its bits.
            (Op::Integer(Or, _), &[Address { spot, is_generic }, Constant(by @ ..16)])
                if (i64::from(self.body.objects[spot.object.0].start) + spot.offset) as u64 & by == 0 =>
            {
                Address { spot: moved(spot, by), is_generic }
            }
            (Op::Integer(Add, _), &[value @ Copy(_), Constant(0)] | &[Constant(0), value @ Copy(_)])
            | (Op::Integer(Mul(Part::Low), _), &[value @ Copy(_), Constant(1)] | &[Constant(1), value @ Copy(_)]) => {
                value
            }
            (Op::Address(AddressOp::ToGeneric(Space::Local, _)), &[Address { spot, is_generic: false }]) => {
                Address { spot, is_generic: true }
            }
            (Op::Address(AddressOp::FromGeneric(Space::Local, _)), &[Address { spot, is_generic: true }]) => {
                Address { spot, is_generic: false }
            }
            // A cast to a base class first tests for null.
            (
                Op::Compare(Comparison { relation, result: Type::Pred, joined: None, .. }),
                &[Address { is_generic: true, .. }, Constant(0)],
            ) if relation.less == relation.greater => Constant(relation.greater.into()),
            _ => return None,
        })
    }
}
