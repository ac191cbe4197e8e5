//! Members, elements, swizzles and pointers.

use std::sync::Arc;

use lanewise_ptx::Space;
use lanewise_symbols::{Member, Scalar, Symbols, Type};

use super::Checker;
use super::operator::integer;
use crate::library::{Field, Form, form_of};
use crate::show::{COORDINATES, VIRTUAL_BASE};
use crate::typed::{Kind, Operator, Place, Root};
use crate::{Error, Expression, invalid};

fn pointed_at(pointer: Expression, space: Space) -> Place {
    Place { root: Root::Pointer(Box::new(pointer), space), offset: 0, indices: Vec::new(), bits: None }
}

/// A reference stands for what it refers to.
pub fn read(ty: Type, place: Place) -> Expression {
    match ty.plain() {
        Type::Reference(to) => {
            let pointer = Expression::new(Scalar::U64, Kind::Read(place));
            Expression::new(Type::clone(to), Kind::Read(pointed_at(pointer, Space::Generic)))
        }
        _ => Expression::new(ty, Kind::Read(place)),
    }
}

/// An array, as a pointer to its first element.
pub fn decay(expression: Expression) -> Expression {
    match (expression.ty.plain(), expression.kind) {
        (Type::Array { of, .. }, Kind::Read(place)) => {
            Expression::new(Type::clone(of).pointer_to(), Kind::AddressOf(place))
        }
        (_, kind) => Expression { ty: expression.ty, kind },
    }
}

pub fn dereference(pointer: Expression) -> Result<Expression, Error> {
    let pointer = decay(pointer);
    let Type::Pointer { to, space } = pointer.ty.plain().clone() else {
        return invalid(format!("a value of type `{}` is not a pointer", pointer.ty));
    };
    if *to.plain() == Type::Void {
        return invalid("a `void *` needs a cast first, such as `(float *)`");
    }
    let place = match pointer.kind {
        // `*(int *)&x` then works on a variable that has no address.
        Kind::AddressOf(place) => place,
        _ => pointed_at(pointer, space),
    };
    Ok(read(Arc::unwrap_or_clone(to), place))
}

pub fn address_of(operand: Expression) -> Result<Expression, Error> {
    match operand.kind {
        Kind::Read(place @ Place { bits: None, .. }) => {
            let space = if let Root::Pointer(_, space) = place.root { space } else { Space::Generic };
            Ok(Expression::new(Type::Pointer { to: operand.ty.into(), space }, Kind::AddressOf(place)))
        }
        _ => invalid("only a variable, a member or an element has an address"),
    }
}

/// gdb's `first@count`: an array that starts at an element.
pub fn run_of(first: Expression, count: Expression) -> Result<Expression, Error> {
    match (first.kind, integer(count)?.converted(Scalar::I64).kind) {
        (Kind::Read(place @ Place { bits: None, .. }), Kind::Constant(length @ 1..=0xffff_ffff)) => {
            Ok(Expression::new(Type::Array { of: first.ty.into(), length: Some(length) }, Kind::Read(place)))
        }
        _ => invalid("`@` takes an element and a count that is written as a number, as in `in[i]@8`"),
    }
}

/// A member by name, looking inside base classes and anonymous records, with its offset from the record's start.
pub fn find_member(symbols: &Symbols, record: &Type, name: &str) -> Option<Member> {
    let mut pending = std::collections::VecDeque::from([(record, 0u64)]);
    // Bounded, since damaged debug information can make a record its own base.
    for _ in 0..256 {
        let (record, start) = pending.pop_front()?;
        let Type::Record { id, .. } = record.plain() else { continue };
        for member in symbols.members(*id) {
            let offset = start.saturating_add(member.offset);
            if member.name == name {
                return Some(Member { offset, ..member.clone() });
            }
            pending.extend(member.is_transparent.then_some((&member.ty, offset)));
        }
    }
    None
}

/// Where a base class begins in a class that derives from it. Not found through a virtual base.
fn base_offset(symbols: &Symbols, derived: &Type, base: &Type) -> Option<u64> {
    let Type::Record { name, .. } = base.plain() else { return None };
    find_member(symbols, derived, name).filter(|member| member.is_transparent).map(|member| member.offset)
}

fn has_virtual_base(symbols: &Symbols, record: &Type) -> bool {
    member_names(symbols, record, 0).iter().any(|name| name.starts_with(VIRTUAL_BASE))
}

fn member_names<'a>(symbols: &'a Symbols, record: &Type, depth: u32) -> Vec<&'a str> {
    let Type::Record { id, .. } = record.plain() else { return Vec::new() };
    let names = |member: &'a Member| {
        if member.is_transparent && depth < 4 {
            member_names(symbols, &member.ty, depth + 1)
        } else {
            vec![&*member.name]
        }
    };
    symbols.members(*id).iter().flat_map(names).collect()
}

/// A vector's lanes, or `None` for anything else.
pub fn lanes(vector: &Expression) -> Option<Vec<Expression>> {
    match (&vector.kind, vector.ty.plain()) {
        (Kind::Lanes(lanes), _) => Some(lanes.clone()),
        (Kind::Read(place), &Type::Vector { of, lanes }) => {
            let lane = |lane: u8| Place { offset: place.offset + i64::from(lane) * of.bytes() as i64, ..place.clone() };
            Some((0..lanes).map(|index| Expression::new(of, Kind::Read(lane(index)))).collect())
        }
        _ => None,
    }
}

pub fn vector(mut lanes: Vec<Expression>) -> Expression {
    if lanes.len() == 1 {
        return lanes.remove(0);
    }
    Expression::new(Type::Vector { of: lanes[0].scalar(), lanes: lanes.len() as u8 }, Kind::Lanes(lanes))
}

fn swizzle(name: &str, n_lanes: usize) -> Option<Vec<usize>> {
    let half = n_lanes.next_power_of_two() / 2;
    let among = |letters: &str| name.chars().map(|letter| letters.find(letter)).collect::<Option<Vec<_>>>();
    match name {
        "lo" => Some((0..half).collect()),
        "hi" => Some((half..2 * half).collect()),
        "even" => Some((0..half).map(|index| 2 * index).collect()),
        "odd" => Some((0..half).map(|index| 2 * index + 1).collect()),
        _ => match name.strip_prefix(['s', 'S']) {
            Some(digits) => digits.chars().map(|digit| digit.to_digit(16).map(|index| index as usize)).collect(),
            None => among("xyzw").or_else(|| among("rgba")),
        },
    }
    .filter(|picked: &Vec<usize>| (1..=16).contains(&picked.len()) && picked.iter().all(|&index| index < n_lanes))
}

impl Checker<'_> {
    /// A cast between pointers to a class and to its second base changes the address, unless that is null.
    pub(super) fn move_to_class(&self, ty: &Type, pointer: Expression) -> Result<Expression, Error> {
        let symbols = self.environment.symbols();
        let pointer = decay(pointer);
        let (Some(from @ Type::Record { .. }), Some(to @ Type::Record { .. })) =
            (pointer.ty.pointee().map(Type::plain), ty.pointee().map(Type::plain))
        else {
            return Ok(pointer);
        };
        let distance = match base_offset(symbols, from, to).or(base_offset(symbols, to, from).map(u64::wrapping_neg)) {
            None if from != to && has_virtual_base(symbols, from) => {
                return invalid(format!("cannot cast from `{from}`, which has a virtual base"));
            }
            None | Some(0) => return Ok(pointer),
            Some(distance) => distance,
        };
        if let Kind::AddressOf(place) = pointer.kind {
            let offset = place.offset.wrapping_add_unsigned(distance);
            return Ok(Expression::new(pointer.ty, Kind::AddressOf(Place { offset, ..place })));
        }
        let address = pointer.clone().converted(Scalar::U64);
        let moved = address.clone().with(Operator::Add, distance);
        Ok(Expression::select(address.clone(), moved, address).reinterpreted(pointer.ty))
    }

    pub(super) fn member(&self, base: Expression, name: &str) -> Result<Expression, Error> {
        let symbols = self.environment.symbols();
        if let Some(lanes) = lanes(&base) {
            let Some(picked) = swizzle(name, lanes.len()) else {
                return invalid(format!("`{}` has no component `{name}`", base.ty));
            };
            return Ok(vector(picked.into_iter().map(|index| lanes[index].clone()).collect()));
        }
        match (find_member(symbols, &base.ty, name), base.kind, base.ty.plain()) {
            (Some(member), Kind::Read(place), _) => Ok(read(
                member.ty,
                Place { offset: place.offset.wrapping_add_unsigned(member.offset), bits: member.bits, ..place },
            )),
            (.., Type::Record { .. }) => {
                let names = member_names(symbols, &base.ty, 0);
                invalid(format!("`{}` has no member `{name}`; it has {}", base.ty, names.join(", ")))
            }
            (.., Type::Pointer { .. }) => invalid(format!("`{}` is a pointer: write `->{name}`", base.ty)),
            _ => invalid(format!("a value of type `{}` has no members", base.ty)),
        }
    }

    pub(super) fn index(&self, base: Expression, index: Expression) -> Result<Expression, Error> {
        if self.is_view(&base) {
            return self.view_element(base, vec![index]);
        }
        let base = self.member(base.clone(), COORDINATES).unwrap_or(base);
        let part = |Field { offset, ty }: Field| match &base.kind {
            Kind::Read(place) => Some(read(ty, Place { offset: place.offset.wrapping_add(offset), ..place.clone() })),
            _ => None,
        };
        // These show as lists, whose elements must not each take a compile.
        let base = match (form_of(self.environment.symbols(), &base.ty), &index.kind) {
            (Some(Form::Array(elements) | Form::Span { data: elements, .. }), _) => part(elements).unwrap_or(base),
            (Some(Form::Tuple(elements)), Kind::Constant(position)) => {
                let element = elements.into_iter().nth(*position as usize).and_then(part);
                return element.ok_or_else(|| Error::Invalid(format!("`{}` has no element {position}", base.ty)));
            }
            _ => base,
        };
        let base = match base.ty.plain() {
            &Type::Vector { of, lanes } => {
                Expression { ty: Type::Array { of: Type::from(of).into(), length: Some(lanes.into()) }, ..base }
            }
            Type::Array { .. } | Type::Pointer { .. } => base,
            Type::Record { .. } => return Err(Error::NeedsCode(format!("a `{}` cannot be indexed", base.ty))),
            _ => return invalid(format!("a value of type `{}` cannot be indexed", base.ty)),
        };
        let Expression { ty, kind: Kind::Read(mut place) } = dereference(base)? else {
            return invalid("this cannot be indexed");
        };
        match integer(index)?.converted(Scalar::I64) {
            Expression { kind: Kind::Constant(index), .. } => {
                place.offset = place.offset.wrapping_add(index.wrapping_mul(ty.bytes()) as i64)
            }
            index => place.indices.push((index, ty.bytes())),
        }
        Ok(Expression::new(ty, Kind::Read(place)))
    }
}
