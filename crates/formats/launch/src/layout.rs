//! Where a type's members and numbers lie in its bytes.

use lanewise_symbols::{Bits, Member, RecordId, Scalar, Symbols, Type};

/// Garbled debug information can make a type contain itself.
pub(crate) const MAX_TYPE_DEPTH: usize = 64;

const MAX_ELEMENT_SCALARS: usize = 1 << 20;

/// One number inside an element.
#[derive(Clone, Copy)]
pub(crate) struct Leaf {
    pub offset: usize,
    pub scalar: Scalar,
    pub bits: Option<Bits>,
}

/// A record's members, with those of its bases and anonymous parts in their place.
pub(crate) fn flat_members(symbols: &Symbols, record: RecordId) -> Vec<Member> {
    fn add(symbols: &Symbols, record: RecordId, start: u64, depth: usize, flat: &mut Vec<Member>) {
        for member in symbols.members(record) {
            let offset = start + member.offset;
            match member.ty.plain() {
                Type::Record { id, .. } if member.is_transparent && depth < MAX_TYPE_DEPTH => {
                    add(symbols, *id, offset, depth + 1, flat);
                }
                _ if member.name.is_empty() => {}
                _ => flat.push(Member { offset, ..member.clone() }),
            }
        }
    }
    let mut flat = Vec::new();
    add(symbols, record, 0, 0, &mut flat);
    flat
}

/// Whether two members share storage, as a union's do.
pub(crate) fn overlap(one: &Member, other: &Member) -> bool {
    let [one, other] = [one, other].map(|member| match member.bits {
        Some(Bits { shift, width }) => (member.offset * 8 + u64::from(shift), u64::from(width)),
        None => (member.offset * 8, member.ty.bytes() * 8),
    });
    one.0 < other.0 + other.1 && other.0 < one.0 + one.1
}

/// The members that a list of values fills, as in C: of a union, only the first.
pub(crate) fn positional(members: Vec<Member>) -> Vec<Member> {
    let mut chosen: Vec<Member> = Vec::new();
    for member in members {
        if !chosen.iter().any(|earlier| overlap(earlier, &member)) {
            chosen.push(member);
        }
    }
    chosen
}

/// Writes the low bits of `value` at the start of `out`.
#[inline]
pub(crate) fn put(out: &mut [u8], bytes: u64, bits: Option<Bits>, value: u64) {
    // The usual size, as one store.
    if let (4, None, Some(word)) = (bytes, bits, out.first_chunk_mut()) {
        *word = (value as u32).to_le_bytes();
        return;
    }
    let Some(Bits { shift, width }) = bits else {
        return out.iter_mut().zip(&value.to_le_bytes()[..bytes as usize]).for_each(|(byte, new)| *byte = *new);
    };
    let mask = ((1u128 << width.min(64)) - 1) << (shift % 64);
    let field = (u128::from(value) << (shift % 64)) & mask;
    for ((byte, mask), field) in out.iter_mut().zip(mask.to_le_bytes()).zip(field.to_le_bytes()) {
        *byte = *byte & !mask | field;
    }
}

/// Pointers are left out, so they stay null.
pub(crate) fn leaves(symbols: &Symbols, element: &Type) -> Vec<Leaf> {
    fn add(symbols: &Symbols, ty: &Type, offset: u64, bits: Option<Bits>, depth: usize, all: &mut Vec<Leaf>) {
        let mut add_each = |of: &Type, length: u64| {
            let indices = 0..length.min(MAX_ELEMENT_SCALARS as u64);
            indices.for_each(|index| add(symbols, of, offset + index * of.bytes(), None, depth + 1, all));
        };
        match ty.plain() {
            _ if depth > MAX_TYPE_DEPTH => {}
            Type::Pointer { .. } => {}
            Type::Array { of, length } => add_each(of, length.unwrap_or(0)),
            Type::Vector { of, lanes } => add_each(&Type::Scalar(*of), (*lanes).into()),
            Type::Record { id, .. } => {
                for member in positional(flat_members(symbols, *id)) {
                    add(symbols, &member.ty, offset + member.offset, member.bits, depth + 1, all);
                }
            }
            other => all.extend(other.scalar().map(|scalar| Leaf { offset: offset as usize, scalar, bits })),
        }
    }
    let mut all = Vec::new();
    if element.bytes() <= MAX_ELEMENT_SCALARS as u64 * 8 {
        add(symbols, element, 0, None, 0, &mut all);
    }
    all.retain(|leaf| (leaf.offset as u64) < element.bytes());
    all
}
