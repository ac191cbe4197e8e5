//! Guards each index into an array that is a member of a struct. An overrun there stays inside the object, so no
//! bounds catch it. Unoptimised code builds an address from a typed pointer, constant offsets and scaled indices, and
//! walking the type with those tells which array each index is for. Where the walk is in any doubt, there is no guard.

use lanewise_ptx::op::{AddressOp, IntegerOp, Op, Part};
use lanewise_ptx::{Base, Instruction, Operand, Register};
use lanewise_symbols::{Location, Symbols, Type, Variable};
use rustc_hash::FxHashMap;

use crate::draft::Draft;
use crate::{Access, AccessKind, Action, Code, Demand, value};

#[derive(Clone)]
enum Root<'a> {
    /// A frame, or a variable of the module.
    Symbol(String),
    /// What a pointer of the source points at, with the pointer's own name.
    Pointee(&'a Type, String),
}

#[derive(Clone, Copy)]
struct Index {
    register: Register,
    ty: lanewise_ptx::Type,
    stride: u64,
}

#[derive(Clone)]
struct Address<'a> {
    root: Root<'a>,
    offset: i64,
    indices: Vec<Index>,
}

/// What an address turns out to be.
struct Reached<'a> {
    ty: &'a Type,
    path: String,
    /// Each index into a member array, with that member's path and length.
    guarded: Vec<(Index, String, u64)>,
}

/// The variables that lie in each frame or variable of the PTX, with their offsets.
pub struct Variables<'a>(FxHashMap<&'a str, Vec<(i64, &'a Variable)>>);

impl<'a> Variables<'a> {
    pub fn of(symbols: &'a Symbols) -> Self {
        let mut by_symbol: FxHashMap<&str, Vec<_>> = FxHashMap::default();
        for variable in symbols.scopes.iter().flat_map(|scope| &scope.variables).chain(&symbols.globals) {
            if let [(_, Location::Symbol(symbol, offset))] = &variable.locations[..] {
                by_symbol.entry(symbol).or_default().push((*offset, variable));
            }
        }
        Self(by_symbol)
    }

    fn at(&self, symbol: &str, offset: i64) -> Option<(i64, &'a Variable)> {
        let holds = |(start, variable): &(i64, &Variable)| (0..variable.ty.bytes() as i64).contains(&(offset - start));
        self.0.get(symbol)?.iter().copied().find(holds)
    }
}

struct Tracker<'a> {
    symbols: &'a Symbols,
    variables: &'a Variables<'a>,
    is_written_once: Vec<bool>,
    addresses: FxHashMap<Register, Address<'a>>,
    scaled: FxHashMap<Register, Index>,
}

pub fn guard(draft: &mut Draft, symbols: &Symbols, variables: &Variables) {
    let is_written_once = draft.count_writes().into_iter().map(|n_writes| n_writes == 1).collect();
    let mut tracker =
        Tracker { symbols, variables, is_written_once, addresses: FxHashMap::default(), scaled: FxHashMap::default() };
    draft.insert_before(|action, code| match action {
        Action::Compute(instruction) => _ = tracker.compute(instruction),
        Action::Access(access) => _ = tracker.access(access, code),
        _ => {}
    });
}

fn take_index(indices: &mut Vec<Index>, stride: u64) -> Option<Index> {
    Some(indices.remove(indices.iter().position(|index| index.stride == stride)?))
}

impl<'a> Tracker<'a> {
    fn address(&self, operand: &Operand) -> Option<Address<'a>> {
        match operand {
            Operand::Symbol(name, offset) => {
                Some(Address { root: Root::Symbol(name.clone()), offset: *offset, indices: Vec::new() })
            }
            other => self.addresses.get(&other.register()?).cloned(),
        }
    }

    fn index(&self, operand: &Operand, ty: lanewise_ptx::Type, stride: i64) -> Option<Index> {
        let register = operand.register().filter(|register| self.is_written_once[register.index()])?;
        Some(Index { register, ty, stride: stride.try_into().ok()? })
    }

    fn sum(&self, pointer: &Operand, more: &Operand, ty: lanewise_ptx::Type) -> Option<Address<'a>> {
        let mut address = self.address(pointer)?;
        match more {
            Operand::Int(bytes) => address.offset = address.offset.checked_add(*bytes)?,
            _ => address.indices.push(self.scaled.get(&more.register()?).copied().or_else(|| self.index(more, ty, 1))?),
        }
        Some(address)
    }

    fn compute(&mut self, instruction: &Instruction) -> Option<()> {
        let result = instruction.operands.first()?.register().filter(|result| self.is_written_once[result.index()])?;
        let address = match (instruction.op(), instruction.sources()) {
            (Op::Move(_) | Op::Address(AddressOp::ToGeneric(..) | AddressOp::FromGeneric(..)), [source]) => {
                self.address(source)?
            }
            (Op::Integer(IntegerOp::Add, ty), [left, right]) => {
                self.sum(left, right, ty).or_else(|| self.sum(right, left, ty))?
            }
            (Op::Integer(IntegerOp::Mad(Part::Low | Part::Wide), ty), [index, Operand::Int(stride), base]) => {
                let mut address = self.address(base)?;
                address.indices.push(self.index(index, ty, *stride)?);
                address
            }
            (Op::Integer(IntegerOp::Shl, ty), [index, Operand::Int(bits @ 0..32)]) => {
                self.scaled.insert(result, self.index(index, ty, 1 << bits)?);
                return None;
            }
            (Op::Integer(IntegerOp::Mul(Part::Low | Part::Wide), ty), [index, Operand::Int(stride)]) => {
                self.scaled.insert(result, self.index(index, ty, *stride)?);
                return None;
            }
            _ => return None,
        };
        self.addresses.insert(result, address);
        Some(())
    }

    fn access(&mut self, access: &Access, code: &mut Code) -> Option<()> {
        let mut address = match &access.base {
            Base::Register(register) => self.address(&(*register).into())?,
            Base::Symbol(name) => self.address(&Operand::Symbol(name.clone(), 0))?,
            Base::Absolute => return None,
        };
        address.offset = address.offset.checked_add(access.offset)?;
        let Reached { ty, path, guarded } = self.walk(address)?;
        for (Index { register, ty, .. }, path, length) in guarded {
            let bits = ty.bits();
            let index = if bits == 64 { register } else { value!(code, B64, "cvt.s64.s{bits}", register) };
            let holds = value!(code, Pred, "setp.lt.u64", index, length as i64);
            code.require(holds, Demand::MemberIndex { path, length }, index);
        }
        let (Type::Pointer { to, .. } | Type::Reference(to)) = ty.plain() else { return None };
        let loaded = access.instruction.data()?.register().filter(|_| access.kind == AccessKind::Load)?;
        if self.is_written_once[loaded.index()] {
            self.addresses.insert(loaded, Address { root: Root::Pointee(to, path), offset: 0, indices: Vec::new() });
        }
        Some(())
    }

    fn walk(&self, Address { root, offset, mut indices }: Address<'a>) -> Option<Reached<'a>> {
        let (ty, path, offset) = match root {
            Root::Symbol(symbol) => {
                let (start, variable) = self.variables.at(&symbol, offset)?;
                (&variable.ty, variable.name.clone(), offset - start)
            }
            Root::Pointee(ty, path) if take_index(&mut indices, ty.bytes()).is_some() => (ty, path + "[]", offset),
            Root::Pointee(ty, path) => (ty, path, offset),
        };
        let mut reached = Reached { ty, path, guarded: Vec::new() };
        let mut offset = u64::try_from(offset).ok().filter(|&offset| offset < ty.bytes())?;
        let mut is_in_member = false;
        // Garbled debug information can make a type contain itself.
        for _ in 0..64 {
            match reached.ty.plain() {
                Type::Record { id, .. } => {
                    let members = self.symbols.members(*id).iter();
                    let mut holding =
                        members.filter(|member| (member.offset..member.offset + member.ty.bytes()).contains(&offset));
                    // The members of a union overlap on purpose.
                    let member = holding.next().filter(|_| holding.next().is_none())?;
                    if !member.is_transparent {
                        reached.path = format!("{}.{}", reached.path, member.name);
                    }
                    reached.ty = &member.ty;
                    offset -= member.offset;
                    is_in_member = true;
                }
                Type::Array { of, length } => {
                    match (take_index(&mut indices, of.bytes()), *length) {
                        (Some(_), _) if offset >= of.bytes() => return None,
                        // An array of one element commonly stands for a longer one.
                        (Some(index), Some(length @ 2..)) if is_in_member => {
                            reached.guarded.push((index, reached.path.clone(), length));
                        }
                        // A row's index may well run through the rows after it.
                        (None, _) => is_in_member = false,
                        (Some(_), _) => {}
                    }
                    reached.path += "[]";
                    reached.ty = of;
                    offset = offset.checked_rem(of.bytes())?;
                }
                _ => return indices.is_empty().then_some(reached),
            }
        }
        None
    }
}
