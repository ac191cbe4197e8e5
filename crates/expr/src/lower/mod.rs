//! Lowers a condition to straight-line PTX that gives what [`crate::holds`] would.
//!
//! Every value travels as its bits in a 64-bit register, beside a predicate that says whether it could be read.

mod assign;

use std::collections::HashMap;

use lanewise_plan::Code;
use lanewise_ptx::{Operand, Register, Space, Type};
use lanewise_symbols::{Bits, Scalar};

pub use assign::lower_assignment;

use crate::arithmetic::mask;
use crate::typed::{Function, Kind, Operator, Place, Root};
use crate::{Error, Expression, Missing, Special, VariableId, invalid};

/// Where a variable is while the kernel runs.
pub enum Storage {
    /// Its generic address is in this register, with its size where that is known.
    Memory(Register, Option<u64>),
    /// Its parts: for each an offset, a size, the value and the predicate that says it has been assigned.
    /// Any other bytes are at the address.
    Cells { cells: Vec<(i64, u64, Operand, Option<Register>)>, rest: Option<(Register, u64)> },
}

pub trait Target {
    fn storage(&self, variable: VariableId, code: &mut Code) -> Result<Storage, Missing>;
}

#[derive(Clone, Copy)]
struct Value {
    bits: Register,
    is_readable: Register,
}

struct Lowering<'a, 'b> {
    code: &'a mut Code<'b>,
    target: &'a dyn Target,
    always: Register,
    /// The predicate beside each value that is known to be 0 or 1, since a driver does not see through wide registers.
    truths: HashMap<Register, Register>,
}

/// Returns the predicate that holds where the condition does.
pub fn lower_condition(condition: &Expression, target: &dyn Target, code: &mut Code) -> Result<Register, Error> {
    if condition.ty.scalar().is_none() {
        return invalid(format!("a condition must be a number or a comparison, and this is a `{}`", condition.ty));
    }
    let mut lowering = Lowering::new(code, target);
    let value = lowering.value(&condition.clone().converted(Scalar::Bool));
    let is_true = lowering.is_nonzero(value.bits);
    Ok(lowering.both(is_true, value.is_readable))
}

fn ptx_type(ty: Scalar) -> String {
    match ty {
        Scalar::Bf16 => "bf16".to_owned(),
        _ => format!(
            "{}{}",
            if ty.is_float() {
                'f'
            } else if ty.is_signed() {
                's'
            } else {
                'u'
            },
            8 * ty.bytes()
        ),
    }
}

fn register_type(ty: Scalar) -> Type {
    [Type::B16, Type::B32, Type::B64][ty.bytes() as usize / 4]
}

impl<'a, 'b> Lowering<'a, 'b> {
    fn new(code: &'a mut Code<'b>, target: &'a dyn Target) -> Self {
        let always = code.compute(Type::Pred, "mov.pred", [1.into()]);
        Self { code, target, always, truths: HashMap::new() }
    }

    fn wide(&mut self, spelling: &str, left: Register, right: impl Into<Operand>) -> Register {
        self.code.compute(Type::B64, spelling, [left.into(), right.into()])
    }

    fn test(&mut self, comparison: &str, left: Register, right: impl Into<Operand>) -> Register {
        self.code.compute(Type::Pred, &format!("setp.{comparison}"), [left.into(), right.into()])
    }

    fn both(&mut self, first: Register, second: Register) -> Register {
        self.code.compute(Type::Pred, "and.pred", [first.into(), second.into()])
    }

    fn pick(&mut self, condition: Register, then: Register, otherwise: Register) -> Register {
        let opposite = self.code.compute(Type::Pred, "not.pred", [condition.into()]);
        let either = [self.both(condition, then), self.both(opposite, otherwise)];
        self.code.compute(Type::Pred, "or.pred", either.map(Operand::from))
    }

    fn is_nonzero(&mut self, bits: Register) -> Register {
        self.truths.get(&bits).copied().unwrap_or_else(|| self.test("ne.u64", bits, 0))
    }

    fn constant(&mut self, bits: u64) -> Register {
        let constant = self.code.compute(Type::B64, "mov.b64", [(bits as i64).into()]);
        if bits <= 1 {
            self.truths.insert(constant, self.code.compute(Type::Pred, "mov.pred", [(bits as i64).into()]));
        }
        constant
    }

    fn unreadable(&mut self) -> Value {
        Value { bits: self.constant(0), is_readable: self.code.compute(Type::Pred, "mov.pred", [0.into()]) }
    }

    fn widen(&mut self, register: Register) -> Register {
        match self.code.type_of(register).bits() {
            1 => {
                let bits = self.code.compute(Type::B64, "selp.b64", [1.into(), 0.into(), register.into()]);
                self.truths.insert(bits, register);
                bits
            }
            64 => self.code.compute(Type::B64, "mov.b64", [register.into()]),
            bits => {
                let untyped = self.code.type_of(register).untyped();
                let copy = self.code.compute(untyped, &format!("mov.{untyped}"), [register.into()]);
                self.code.compute(Type::B64, &format!("cvt.u64.u{bits}"), [copy.into()])
            }
        }
    }

    fn narrow(&mut self, bits: Register, ty: Scalar) -> Register {
        if ty.bytes() == 8 {
            bits
        } else {
            self.code.compute(register_type(ty), &format!("cvt.u{}.u64", register_type(ty).bits()), [bits.into()])
        }
    }

    /// One instruction on values of one type, giving a value of another.
    fn operate(&mut self, spelling: &str, from: Scalar, to: Scalar, operands: &[Register]) -> Register {
        let operands: Vec<Operand> = operands.iter().map(|&bits| self.narrow(bits, from).into()).collect();
        let result =
            self.code.compute(if to == Scalar::Bool { Type::Pred } else { register_type(to) }, spelling, operands);
        self.widen(result)
    }

    fn choose(&mut self, condition: Register, then: Value, otherwise: Value) -> Value {
        let bits = match [then, otherwise].map(|value| self.truths.get(&value.bits).copied()) {
            [Some(then), Some(otherwise)] => {
                let truth = self.pick(condition, then, otherwise);
                self.widen(truth)
            }
            _ => self.code.compute(Type::B64, "selp.b64", [then.bits, otherwise.bits, condition].map(Operand::from)),
        };
        Value { bits, is_readable: self.pick(condition, then.is_readable, otherwise.is_readable) }
    }

    fn sign_extend(&mut self, bits: Register, width: u64) -> Register {
        let at_top = self.wide("shl.b64", bits, 64 - width as i64);
        self.wide("shr.s64", at_top, 64 - width as i64)
    }

    fn convert(&mut self, bits: Register, from: Scalar, to: Scalar) -> Register {
        let from_name = ptx_type(from);
        let to_name = ptx_type(to);
        match (from, to) {
            _ if from == to || (self.truths.contains_key(&bits) && !from.is_float() && !to.is_float()) => bits,
            (Scalar::Bf16, Scalar::F32) => self.wide("shl.b64", bits, 16),
            (Scalar::F16, Scalar::F32) | (Scalar::F32, Scalar::F64) => {
                self.operate(&format!("cvt.{to_name}.{from_name}"), from, to, &[bits])
            }
            (Scalar::F32 | Scalar::F64, Scalar::F32) | (Scalar::F32, Scalar::F16 | Scalar::Bf16) => {
                self.operate(&format!("cvt.rn.{to_name}.{from_name}"), from, to, &[bits])
            }
            (Scalar::F16 | Scalar::Bf16, _) | (_, Scalar::F16 | Scalar::Bf16) => {
                let single = self.convert(bits, from, Scalar::F32);
                self.convert(single, Scalar::F32, to)
            }
            (_, Scalar::Bool) => {
                let unsigned = self.wide("and.b64", bits, (mask(from) >> u8::from(from.is_float())) as i64);
                let is_true = self.test("ne.u64", unsigned, 0);
                self.widen(is_true)
            }
            _ if from.is_float() => {
                let via = if to.bytes() < 4 { Scalar::I32 } else { to };
                let whole = self.operate(&format!("cvt.rzi.{}.{from_name}", ptx_type(via)), from, via, &[bits]);
                // Some GPUs turn a NaN into the most negative 64-bit integer.
                let is_number = self.operate(&format!("setp.num.{from_name}"), from, Scalar::Bool, &[bits, bits]);
                let whole = self.wide("mul.lo.u64", whole, is_number);
                self.wide("and.b64", whole, mask(to) as i64)
            }
            _ => {
                let extended = if from.is_signed() { self.sign_extend(bits, 8 * from.bytes()) } else { bits };
                if !to.is_float() {
                    return self.wide("and.b64", extended, mask(to) as i64);
                }
                self.operate(
                    &format!("cvt.rn.{to_name}.{}64", if from.is_signed() { 's' } else { 'u' }),
                    Scalar::U64,
                    to,
                    &[extended],
                )
            }
        }
    }

    fn binary(&mut self, operator: Operator, ty: Scalar, left: Value, mut right: Value) -> Value {
        let name = ptx_type(ty);
        let bits = 8 * ty.bytes();
        let rounding = if ty.is_float() { ".rn" } else { "" };
        if matches!(operator, Operator::Div | Operator::Rem) && !ty.is_float() {
            let is_nonzero = self.test("ne.u64", right.bits, 0);
            let one = self.constant(1);
            let refused = Value { bits: one, ..self.unreadable() };
            right = self.choose(is_nonzero, right, refused);
        }
        let is_readable = self.both(left.is_readable, right.is_readable);
        let spelling = match operator {
            Operator::Shl | Operator::Shr => {
                let value = self.narrow(left.bits, ty);
                let count = self.narrow(right.bits, Scalar::U32);
                let spelling = if operator == Operator::Shl { format!("shl.b{bits}") } else { format!("shr.{name}") };
                let shifted = self.code.compute(register_type(ty), &spelling, [value.into(), count.into()]);
                return Value { bits: self.widen(shifted), is_readable };
            }
            Operator::Add => format!("add{rounding}.{name}"),
            Operator::Sub => format!("sub{rounding}.{name}"),
            Operator::Mul => format!("mul{}.{name}", if ty.is_float() { ".rn" } else { ".lo" }),
            Operator::Div => format!("div{rounding}.{name}"),
            Operator::Rem => format!("rem.{name}"),
            Operator::And => format!("and.b{bits}"),
            Operator::Or => format!("or.b{bits}"),
            Operator::Xor => format!("xor.b{bits}"),
            Operator::Min => format!("min.{name}"),
            Operator::Max => format!("max.{name}"),
            Operator::Eq => format!("setp.eq.{name}"),
            Operator::Ne => format!("setp.{}.{name}", if ty.is_float() { "neu" } else { "ne" }),
            Operator::Lt => format!("setp.lt.{name}"),
            Operator::Le => format!("setp.le.{name}"),
        };
        let result = if operator.compares() { Scalar::Bool } else { ty };
        Value { bits: self.operate(&spelling, ty, result, &[left.bits, right.bits]), is_readable }
    }

    fn offset(&mut self, place: &Place) -> Value {
        let mut offset = Value { bits: self.constant(place.offset as u64), is_readable: self.always };
        for (index, stride) in &place.indices {
            let index = self.value(index);
            let bytes = self.wide("mul.lo.u64", index.bits, *stride as i64);
            offset = self.binary(Operator::Add, Scalar::U64, offset, Value { bits: bytes, ..index });
        }
        offset
    }

    fn generic(&mut self, address: Value, space: Space) -> Value {
        if space == Space::Generic {
            return address;
        }
        let bits = self.code.compute(Type::B64, &format!("cvta.{}.u64", space.name()), [address.bits.into()]);
        Value { bits, ..address }
    }

    fn peek(&mut self, address: Value, bytes: u64) -> Value {
        let (value, is_there) = self.code.peek(address.bits, bytes as u32);
        Value { bits: self.widen(value), is_readable: self.both(address.is_readable, is_there) }
    }

    fn peek_within(&mut self, start: Register, size: Option<u64>, offset: Value, bytes: u64) -> Value {
        let is_inside =
            self.test("lt.u64", offset.bits, size.map_or(i64::MAX, |size| (size + 1).saturating_sub(bytes) as i64));
        let address = Value {
            bits: self.wide("add.s64", start, offset.bits),
            is_readable: self.both(offset.is_readable, is_inside),
        };
        self.peek(address, bytes)
    }

    fn load(&mut self, place: &Place, offset: Value, bytes: u64) -> Value {
        let id = match &place.root {
            Root::Variable(id) => *id,
            Root::Call(_) => return self.unreadable(),
            Root::Pointer(pointer, space) => {
                let pointer = self.value(pointer);
                let address = self.binary(Operator::Add, Scalar::U64, pointer, offset);
                let address = self.generic(address, *space);
                return self.peek(address, bytes);
            }
        };
        let (cells, rest) = match self.target.storage(id, self.code) {
            Ok(Storage::Memory(start, size)) => return self.peek_within(start, size, offset, bytes),
            Ok(Storage::Cells { cells, rest }) => (cells, rest),
            Err(_) => return self.unreadable(),
        };
        let is_covered = |&(start, size, ..): &(i64, u64, _, _)| {
            start <= place.offset && place.offset + bytes as i64 <= start + size as i64
        };
        let mut value = match rest.filter(|_| !place.indices.is_empty() || !cells.iter().any(is_covered)) {
            Some((start, size)) => self.peek_within(start, Some(size), offset, bytes),
            None => self.unreadable(),
        };
        let may_hold = |cell: &(i64, u64, _, _)| cell.1 >= bytes && (!place.indices.is_empty() || is_covered(cell));
        for (start, size, content, is_assigned) in cells.into_iter().filter(may_hold) {
            let within = self.wide("sub.s64", offset.bits, start);
            let is_here = self.test("le.u64", within, (size - bytes) as i64);
            let whole = match content {
                Operand::Register(register) => self.widen(register),
                constant => self.code.compute(Type::B64, "mov.b64", [constant]),
            };
            let distance = self.wide("shl.b64", within, 3);
            let is_readable = self.both(offset.is_readable, is_assigned.unwrap_or(self.always));
            let shifted = self.binary(
                Operator::Shr,
                Scalar::U64,
                Value { bits: whole, is_readable },
                Value { bits: distance, is_readable },
            );
            let part =
                Value { bits: self.wide("and.b64", shifted.bits, (u64::MAX >> (64 - 8 * bytes)) as i64), is_readable };
            value = self.choose(is_here, part, value);
        }
        value
    }

    fn read(&mut self, place: &Place, ty: Scalar) -> Value {
        let offset = self.offset(place);
        let Some(Bits { shift, width }) = place.bits else { return self.load(place, offset, ty.bytes()) };
        let mut field = Value { bits: self.constant(0), is_readable: self.always };
        for byte in 0..i64::from((shift + width).div_ceil(8)) {
            let offset = Value { bits: self.wide("add.s64", offset.bits, byte), ..offset };
            let part = self.load(&Place { offset: place.offset + byte, ..place.clone() }, offset, 1);
            let left = 8 * byte - i64::from(shift);
            let bits = self.wide(if left < 0 { "shr.u64" } else { "shl.b64" }, part.bits, left.abs());
            field = self.binary(Operator::Or, Scalar::U64, field, Value { bits, ..part });
        }
        let narrowed = self.wide("and.b64", field.bits, (u64::MAX >> (64 - width)) as i64);
        let extended = if ty.is_signed() { self.sign_extend(narrowed, width.into()) } else { narrowed };
        Value { bits: self.wide("and.b64", extended, mask(ty) as i64), ..field }
    }

    fn address_of(&mut self, place: &Place) -> Value {
        let start = match &place.root {
            Root::Pointer(pointer, _) => self.value(pointer),
            Root::Call(_) => self.unreadable(),
            Root::Variable(id) => match self.target.storage(*id, self.code) {
                Ok(Storage::Memory(bits, _)) => Value { bits, is_readable: self.always },
                _ => self.unreadable(),
            },
        };
        let offset = self.offset(place);
        self.binary(Operator::Add, Scalar::U64, start, offset)
    }

    fn value(&mut self, expression: &Expression) -> Value {
        let ty = expression.scalar();
        let is_readable = self.always;
        match &expression.kind {
            Kind::Constant(bits) => Value { bits: self.constant(*bits), is_readable },
            Kind::Special(which) => {
                let (Special::Thread(axis) | Special::Block(axis)) = *which;
                let name = format!(
                    "%{}.{}",
                    if matches!(which, Special::Thread(_)) { "tid" } else { "ctaid" },
                    ["x", "y", "z"][usize::from(axis)]
                );
                let id = self.code.compute(Type::B32, "mov.u32", [Operand::Special(name)]);
                Value { bits: self.widen(id), is_readable }
            }
            Kind::Read(place) => self.read(place, ty),
            Kind::AddressOf(place) => self.address_of(place),
            Kind::Generic(pointer, space) => {
                let pointer = self.value(pointer);
                self.generic(pointer, *space)
            }
            Kind::Convert(operand) => {
                let value = self.value(operand);
                Value { bits: self.convert(value.bits, operand.scalar(), ty), ..value }
            }
            Kind::Reinterpret(operand) => self.value(operand),
            Kind::Binary(operator, operands) => {
                let [left, right] = operands.each_ref().map(|operand| self.value(operand));
                self.binary(*operator, operands[0].scalar(), left, right)
            }
            Kind::Apply(function, operand) => {
                let value = self.value(operand);
                let name = ptx_type(operand.scalar());
                let spelling = match function {
                    Function::Sqrt => format!("sqrt.rn.{name}"),
                    Function::Floor => format!("cvt.rmi.{name}.{name}"),
                    Function::Ceil => format!("cvt.rpi.{name}.{name}"),
                    Function::Trunc => format!("cvt.rzi.{name}.{name}"),
                    Function::PopCount => format!("popc.b{}", 8 * operand.scalar().bytes()),
                };
                Value { bits: self.operate(&spelling, operand.scalar(), ty, &[value.bits]), ..value }
            }
            Kind::Select(parts) => {
                let [condition, then, otherwise] = parts.each_ref().map(|part| self.value(part));
                let is_true = self.is_nonzero(condition.bits);
                let chosen = self.choose(is_true, then, otherwise);
                Value { is_readable: self.both(condition.is_readable, chosen.is_readable), ..chosen }
            }
            // The target gives each tensor one element at a time, in the place of its first.
            Kind::Tensor(kind) if matches!(**kind, crate::python::TensorKind::Counter(_)) => {
                Value { bits: self.constant(0), is_readable }
            }
            Kind::Lanes(_) | Kind::Tensor(_) => self.unreadable(),
        }
    }
}
