//! Lowers the assignment of a what-if, which is the one way in which an expression changes anything.

use lanewise_plan::{Code, instruction};
use lanewise_ptx::{Operand, Register, Type};
use lanewise_symbols::Scalar;

use super::{Lowering, Storage, Target, Value, register_type};
use crate::typed::{Kind, Operator, Place, Root};
use crate::{Error, Expression, invalid};

/// A number's new bits, and what to call the change.
#[derive(Clone, Copy)]
struct Assigned<'a> {
    value: Value,
    ty: Scalar,
    description: &'a str,
}

/// Does nothing in a thread that cannot read the value, or an index.
pub fn lower_assignment(
    [changed, value]: [&Expression; 2],
    description: &str,
    target: &dyn Target,
    code: &mut Code,
) -> Result<(), Error> {
    let (Kind::Read(place @ Place { bits: None, .. }), Some(ty)) = (&changed.kind, changed.ty.scalar()) else {
        return invalid("only a number can be changed: a variable, a member or an element, and no bit field");
    };
    if changed.ty.pointee().is_some() {
        return invalid("a pointer cannot be changed, since its accesses are guarded by where it came from");
    }
    if changed.has_call() || value.has_call() {
        return invalid("a change cannot call the program's functions");
    }
    if value.ty.scalar().is_none() {
        return invalid(format!("the new value must be a number, and this is a `{}`", value.ty));
    }
    let mut lowering = Lowering::new(code, target);
    let value = lowering.value(&value.clone().converted(ty));
    lowering.assign(place, Assigned { value, ty, description })
}

impl Lowering<'_, '_> {
    fn assign(&mut self, place: &Place, assigned: Assigned) -> Result<(), Error> {
        let offset = self.offset(place);
        let id = match &place.root {
            Root::Variable(id) => *id,
            Root::Pointer(_, space) => {
                let address = self.address_of(place);
                let address = self.generic(address, *space);
                self.store(address, assigned);
                return Ok(());
            }
            Root::Call(_) => return invalid("a change cannot call the program's functions"),
        };
        let (cells, rest) = match self.target.storage(id, self.code) {
            Ok(Storage::Memory(start, _)) => (Vec::new(), Some(start)),
            Ok(Storage::Cells { cells, rest }) => (cells, rest.map(|(start, _)| start)),
            Err(missing) => return invalid(missing.to_string()),
        };
        let bytes = assigned.ty.bytes();
        let may_hold = |&(start, size, ..): &(i64, u64, _, _)| {
            let holds = start <= place.offset && place.offset + bytes as i64 <= start + size as i64;
            size >= bytes && (holds || !place.indices.is_empty())
        };
        let is_split = |&(start, size, ..): &(i64, u64, _, _)| {
            size < bytes && start < place.offset + bytes as i64 && place.offset < start + size as i64
        };
        let held: Vec<_> = cells.iter().filter(|cell| may_hold(cell)).collect();
        if cells.iter().any(is_split) || held.is_empty() && rest.is_none() {
            return invalid("the kernel does not keep it in one place that can be changed");
        }
        if let Some(start) = rest.filter(|_| held.is_empty() || !place.indices.is_empty()) {
            let address =
                self.binary(Operator::Add, Scalar::U64, Value { bits: start, is_readable: self.always }, offset);
            self.store(address, assigned);
        }
        for &(start, size, ref content, _) in held {
            let &Operand::Register(cell) = content else {
                return invalid("the kernel reads it straight from its arguments, so change the launch instead");
            };
            let within = Value { bits: self.wide("sub.s64", offset.bits, start), ..offset };
            self.insert(cell, size, within, assigned);
        }
        Ok(())
    }

    fn store(&mut self, address: Value, Assigned { value, ty, description }: Assigned) {
        let is_readable = self.both(address.is_readable, value.is_readable);
        let narrow = self.narrow(value.bits, ty);
        self.code.only_if(is_readable, |code| {
            let carrier = code.carry(description, narrow);
            code.store(address.bits, ty.bytes() as u32, carrier);
        });
    }

    /// Into a register that holds `size` bytes of a variable, if `within` is among those.
    fn insert(&mut self, cell: Register, size: u64, within: Value, Assigned { value, ty, description }: Assigned) {
        let is_inside = self.test("le.u64", within.bits, (size - ty.bytes()) as i64);
        let is_readable = self.both(within.is_readable, value.is_readable);
        let is_due = self.both(is_inside, is_readable);
        let mut bits = value.bits;
        if size > ty.bytes() {
            let distance = self.wide("shl.b64", within.bits, 3);
            let distance = self.narrow(distance, Scalar::U32);
            let mask = self.constant(crate::arithmetic::mask(ty));
            let mask = self.wide("shl.b64", mask, distance);
            let others = self.code.compute(Type::B64, "not.b64", [mask.into()]);
            let old = self.widen(cell);
            let kept = self.wide("and.b64", old, others);
            let moved = self.wide("shl.b64", bits, distance);
            bits = self.wide("or.b64", kept, moved);
        }
        let width = Scalar::integer(self.code.type_of(cell).bytes().into(), false).unwrap_or(Scalar::U64);
        let narrow = self.narrow(bits, width);
        let untyped = register_type(width);
        self.code.only_if(is_due, |code| {
            let carrier = code.carry(description, narrow);
            code.push(instruction!("mov.{untyped}", cell, carrier));
        });
    }
}
