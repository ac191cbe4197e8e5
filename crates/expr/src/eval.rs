//! Evaluates an expression for one thread at one moment.

use lanewise_ptx::Space;
use lanewise_symbols::{Bits, Scalar, Type};

use crate::arithmetic::{self, mask};
use crate::call::is_scratch;
use crate::typed::{Kind, Place, Root};
use crate::{Expression, Special, VariableId};

/// Why a cell has no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Missing {
    #[error("not yet assigned")]
    NotAssigned,
    #[error("not yet written")]
    NotWritten,
    #[error("out of scope")]
    OutOfScope,
    #[error("thread did not get here")]
    NotHere,
    #[error("thread is not in this call")]
    NotInFrame,
    #[error("not part of this step")]
    Untouched,
    #[error("removed by the compiler")]
    Removed,
    #[error("not recorded")]
    NotRecorded,
    #[error("unreadable address {0:#x}")]
    Unreadable(u64),
    #[error("outside the variable")]
    Outside,
    #[error("written by another block")]
    OtherBlock,
    #[error("written by several threads in no order")]
    Unordered,
    #[error("still being copied")]
    StillCopying,
    #[error("kept in a register, so it has no address")]
    NoAddress,
    #[error("{0} or negative: no compiler has told this enumeration's sign")]
    UnknownSign(u64),
    #[error("division by zero")]
    DivisionByZero,
    #[error("the call would change memory or print")]
    SideEffect,
    #[error("the call cannot be evaluated: {0}")]
    Uncallable(String),
    #[error("a value of type {0} cannot be shown")]
    Opaque(String),
}

pub type Reading<T> = Result<T, Missing>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// So many bytes into a variable.
    Variable(VariableId, i64),
    /// A generic address.
    Memory(u64),
}

impl Location {
    pub fn plus(self, bytes: i64) -> Self {
        match self {
            Self::Variable(id, offset) => Self::Variable(id, offset.wrapping_add(bytes)),
            Self::Memory(address) => Self::Memory(address.wrapping_add_signed(bytes)),
        }
    }
}

/// One thread at one moment.
pub trait Machine {
    fn special(&self, which: Special) -> u32;
    /// At most eight bytes, little-endian.
    fn read(&self, location: Location, bytes: u64) -> Reading<u64>;
    /// A variable's generic address.
    fn address_of(&self, variable: VariableId) -> Reading<u64>;
    /// The generic address of a variable of the module, by its name in another compile's PTX.
    fn address_of_symbol(&self, _: &str) -> Option<Reading<u64>> {
        None
    }
    /// The generic address of a space's address zero.
    fn window(&self, space: Space) -> u64;
    /// The index that a loop over a tensor has reached.
    fn counter(&self, _: u32) -> u64 {
        0
    }
    /// Whether the load that gave a tensor's element left it out.
    fn is_masked(&self, _: Location) -> Reading<bool> {
        Ok(false)
    }
    /// What the bits stand for, where the type is an image, a sampler, a texture or a function's address.
    fn describe_handle(&self, _: &Type, _bits: u64) -> Option<String> {
        None
    }
}

/// Gives `read` the place's location, and the machine that has it.
pub fn at_place<T>(
    place: &Place,
    machine: &dyn Machine,
    read: &mut dyn FnMut(&dyn Machine, Location) -> T,
) -> Reading<T> {
    let offset = || {
        place.indices.iter().try_fold(place.offset, |offset, (index, stride)| {
            Ok(offset.wrapping_add(scalar(index, machine)?.wrapping_mul(*stride) as i64))
        })
    };
    let start = match &place.root {
        Root::Variable(id) => Location::Variable(*id, 0),
        Root::Pointer(pointer, space) => {
            Location::Memory(scalar(pointer, machine)?.wrapping_add(machine.window(*space)))
        }
        Root::Call(call) => return call.run(machine, |after, start| Ok(read(after, start.plus(offset()?))))?,
    };
    Ok(read(machine, start.plus(offset()?)))
}

fn location(place: &Place, machine: &dyn Machine) -> Reading<Location> {
    match at_place(place, machine, &mut |_, location| location)? {
        Location::Memory(address) if is_scratch(address) => Err(Missing::NoAddress),
        location => Ok(location),
    }
}

/// Where the value is, for an expression that names a variable, a member or an element.
pub fn locate(expression: &Expression, machine: &dyn Machine) -> Option<Reading<(Location, Option<Bits>)>> {
    let Kind::Read(place) = &expression.kind else { return None };
    Some(location(place, machine).map(|location| (location, place.bits)))
}

pub fn read_scalar(machine: &dyn Machine, location: Location, ty: Scalar, bits: Option<Bits>) -> Reading<u64> {
    let Some(Bits { shift, width }) = bits else { return machine.read(location, ty.bytes()) };
    let mut field = 0u128;
    for byte in 0..(shift + width).div_ceil(8) {
        field |= u128::from(machine.read(location.plus(byte.into()), 1)?) << (8 * byte);
    }
    let at_top = ((field >> shift) as u64) << (64 - width);
    Ok(mask(ty) & if ty.is_signed() { (at_top as i64 >> (64 - width)) as u64 } else { at_top >> (64 - width) })
}

/// Refuses the bits of an enumeration that could stand for either of two numbers, and an address that a call made up.
pub fn if_certain(ty: &Type, bits: u64) -> Reading<u64> {
    match ty.plain() {
        Type::Enum(definition) if !definition.is_sign_known && bits > mask(definition.base) >> 1 => {
            Err(Missing::UnknownSign(bits))
        }
        Type::Pointer { .. } if is_scratch(bits) => Err(Missing::NoAddress),
        _ => Ok(bits),
    }
}

pub fn scalar(expression: &Expression, machine: &dyn Machine) -> Reading<u64> {
    let ty = expression.ty.scalar().ok_or_else(|| Missing::Opaque(expression.ty.to_string()))?;
    let of = |operand| scalar(operand, machine);
    Ok(match &expression.kind {
        Kind::Constant(bits) => *bits,
        Kind::Special(which) => machine.special(*which).into(),
        Kind::Read(place) => {
            let bits =
                at_place(place, machine, &mut |machine, location| read_scalar(machine, location, ty, place.bits))??;
            if_certain(&expression.ty, bits)?
        }
        Kind::AddressOf(place) => match (location(place, machine)?, &place.root) {
            (Location::Memory(address), Root::Pointer(_, space)) => address.wrapping_sub(machine.window(*space)),
            (Location::Memory(address), Root::Variable(_) | Root::Call(_)) => address,
            (Location::Variable(id, offset), _) => machine.address_of(id)?.wrapping_add_signed(offset),
        },
        Kind::Generic(pointer, space) => of(pointer)?.wrapping_add(machine.window(*space)),
        Kind::Convert(operand) => arithmetic::convert(of(operand)?, operand.scalar(), ty),
        Kind::Reinterpret(operand) => of(operand)?,
        Kind::Binary(operator, operands) => {
            let [left, right] = &**operands;
            arithmetic::binary(*operator, left.scalar(), of(left)?, of(right)?).ok_or(Missing::DivisionByZero)?
        }
        Kind::Apply(function, operand) => arithmetic::apply(*function, operand.scalar(), of(operand)?),
        Kind::Select(parts) => of(&parts[if of(&parts[0])? != 0 { 1 } else { 2 }])?,
        Kind::Tensor(kind) => kind.scalar(ty, machine)?,
        Kind::Lanes(_) => return Err(Missing::Opaque(expression.ty.to_string())),
    })
}

/// A condition that cannot be read does not hold.
pub fn holds(condition: &Expression, machine: &dyn Machine) -> bool {
    if matches!(condition.kind, Kind::Tensor(_)) && condition.ty.scalar().is_none() {
        return scalar(&condition.clone().any(), machine).is_ok_and(|bits| bits != 0);
    }
    scalar(condition, machine).is_ok_and(|bits| arithmetic::convert(bits, condition.scalar(), Scalar::Bool) != 0)
}
