//! Builds [`Type`]s from DWARF entries. Whatever makes no sense becomes `Opaque`.

use std::sync::Arc;

use gimli::{EndianSlice, LittleEndian, Reader, constants as dw};
use lanewise_program::{Facts, Language, Program};
use lanewise_ptx::Space;
use rustc_hash::FxHashMap;

use crate::names::{type_name, unqualified};
use crate::tree::{EntryId, Tree, Value};
use crate::{Bits, Enum, Member, RecordId, Scalar, Type};

/// Pointers, arrays and typedefs may nest this deep.
const MAX_DEPTH: u32 = 64;

pub struct TypeReader<'a> {
    tree: &'a Tree<'a>,
    language: Language,
    facts: Option<&'a Facts>,
    known: FxHashMap<EntryId, Type>,
    /// The entry of each record met so far, by id.
    records: Vec<EntryId>,
    /// Definitions by name, since a pointer may refer to a mere declaration.
    definitions: FxHashMap<String, EntryId>,
}

fn opaque(name: &str, bytes: u64) -> Type {
    Type::Opaque { name: name.into(), bytes }
}

fn named(name: &str, ty: Type) -> Type {
    Type::Named { name: name.into(), ty: Arc::new(ty) }
}

/// clang describes a `read_only image2d_t` as a pointer to an `opencl_image2d_ro_t`.
fn handle_name(pointee: &Type) -> Option<String> {
    let (Type::Record { name, bytes: 0, .. } | Type::Opaque { name, .. }) = pointee else { return None };
    let name = name.strip_prefix("opencl_")?;
    let accesses = [("_ro_t", "read_only"), ("_wo_t", "write_only"), ("_rw_t", "read_write")];
    let image = accesses.iter().find_map(|(end, access)| Some(format!("{access} {}_t", name.strip_suffix(end)?)));
    Some(image.unwrap_or_else(|| name.to_owned()))
}

pub fn is_record(tag: gimli::DwTag) -> bool {
    matches!(tag, dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type)
}

impl<'a> TypeReader<'a> {
    pub fn new(tree: &'a Tree<'a>, program: &'a Program) -> Self {
        let is_definition =
            |&id: &EntryId| is_record(tree.entries[id].tag) && tree.own(id, dw::DW_AT_declaration).is_none();
        let definitions = (0..tree.entries.len())
            .filter(is_definition)
            .filter_map(|id| Some((tree.qualified_name(id)?, id)))
            .collect();
        Self {
            tree,
            language: program.language,
            facts: program.facts.as_ref(),
            known: FxHashMap::default(),
            records: Vec::new(),
            definitions,
        }
    }

    /// The type of a variable, member or function result.
    pub fn type_of(&mut self, id: EntryId) -> Type {
        self.referred(id, 0)
    }

    fn referred(&mut self, id: EntryId, depth: u32) -> Type {
        self.tree.reference(id, dw::DW_AT_type).map_or(Type::Void, |target| self.at_depth(target, depth + 1))
    }

    pub fn read(&mut self, id: EntryId) -> Type {
        self.at_depth(id, 0)
    }

    fn at_depth(&mut self, id: EntryId, depth: u32) -> Type {
        if let Some(known) = self.known.get(&id) {
            return known.clone();
        }
        let ty = if depth < MAX_DEPTH { self.build(id, depth) } else { opaque("a type nested too deeply", 0) };
        self.known.insert(id, ty.clone());
        ty
    }

    fn bytes(&self, id: EntryId) -> u64 {
        self.tree.number(id, dw::DW_AT_byte_size).map_or(0, |bytes| bytes.max(0) as u64)
    }

    fn build(&mut self, id: EntryId, depth: u32) -> Type {
        let tree = self.tree;
        let name = tree.name(id).unwrap_or_default();
        match tree.entries[id].tag {
            dw::DW_TAG_base_type => self.base(id, name),
            dw::DW_TAG_unspecified_type if name == "void" => Type::Void,
            dw::DW_TAG_unspecified_type if name.contains("nullptr") => named(name, Type::Void.pointer_to()),
            dw::DW_TAG_pointer_type => {
                let space = match (self.language, tree.number(id, dw::DW_AT_address_class)) {
                    (Language::OpenCl, Some(4)) => Space::Const,
                    (Language::OpenCl, Some(5)) => Space::Global,
                    (Language::OpenCl, Some(8)) => Space::Shared,
                    _ => Space::Generic,
                };
                let to = Arc::new(self.referred(id, depth));
                let handle = handle_name(&to);
                let pointer = Type::Pointer { to, space };
                if let Some(name) = handle { named(&name, pointer) } else { pointer }
            }
            dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type => {
                Type::Reference(Arc::new(self.referred(id, depth)))
            }
            dw::DW_TAG_const_type => Type::Const(Arc::new(self.referred(id, depth))),
            dw::DW_TAG_volatile_type | dw::DW_TAG_restrict_type | dw::DW_TAG_atomic_type => self.referred(id, depth),
            // A trait's `type`, as a structured binding has, tells a reader nothing.
            dw::DW_TAG_typedef if name == "type" => self.referred(id, depth),
            dw::DW_TAG_typedef => named(&type_name(name), self.referred(id, depth)),
            dw::DW_TAG_array_type => self.array(id, depth),
            dw::DW_TAG_enumeration_type => self.enumeration(id, depth),
            dw::DW_TAG_subroutine_type => opaque("function", 0),
            tag if is_record(tag) => self.record(id, name, depth),
            _ => opaque(if name.is_empty() { "an unknown type" } else { name }, self.bytes(id)),
        }
    }

    fn base(&self, id: EntryId, name: &str) -> Type {
        let bytes = self.bytes(id);
        let encoding = gimli::DwAte(self.tree.number(id, dw::DW_AT_encoding).unwrap_or(0) as u8);
        let scalar = match (encoding, bytes) {
            (dw::DW_ATE_boolean, 1) => Some(Scalar::Bool),
            (dw::DW_ATE_float, 2) => Some(if name.contains("bf") { Scalar::Bf16 } else { Scalar::F16 }),
            (dw::DW_ATE_float, 4) => Some(Scalar::F32),
            (dw::DW_ATE_float, 8) => Some(Scalar::F64),
            (dw::DW_ATE_signed | dw::DW_ATE_signed_char, _) => Scalar::integer(bytes, true),
            (dw::DW_ATE_unsigned | dw::DW_ATE_unsigned_char | dw::DW_ATE_UTF, _) => Scalar::integer(bytes, false),
            _ => None,
        };
        match scalar {
            Some(scalar) if scalar.name() == name => scalar.into(),
            Some(scalar) => named(name, scalar.into()),
            None => opaque(name, bytes),
        }
    }

    fn array(&mut self, id: EntryId, depth: u32) -> Type {
        let tree = self.tree;
        let length = |range| {
            let count = tree.number(range, dw::DW_AT_count);
            let count = count.or_else(|| tree.number(range, dw::DW_AT_upper_bound)?.checked_add(1));
            count.filter(|&count| count > 0).map(|count| count as u64)
        };
        let mut lengths: Vec<_> = tree.children(id, dw::DW_TAG_subrange_type).map(length).collect();
        let element = self.referred(id, depth);
        if let (Some(_), Some(of), &[Some(lanes @ ..=64)]) =
            (tree.own(id, dw::DW_AT_GNU_vector), element.scalar(), &lengths[..])
        {
            return Type::Vector { of, lanes: lanes as u8 };
        }
        if lengths.is_empty() {
            lengths.push(None);
        }
        lengths.into_iter().rev().fold(element, |of, length| Type::Array { of: Arc::new(of), length })
    }

    fn enumeration(&mut self, id: EntryId, depth: u32) -> Type {
        let tree = self.tree;
        let enumerator = |item| Some((unqualified(tree.name(item)?), tree.number(item, dw::DW_AT_const_value)?));
        let values: Vec<_> = tree.children(id, dw::DW_TAG_enumerator).filter_map(enumerator).collect();
        let name = tree.name(id).map_or("enum".to_owned(), type_name);
        let bytes = self.bytes(id);
        let qualified_name = tree.qualified_name(id).map(|name| type_name(&name));
        let told = qualified_name.as_ref().and_then(|name| self.facts?.unsigned_enums.get(name)).copied();
        // nvcc describes no underlying type. clang calls a plain enumeration unsigned, though C++ makes it an `int`.
        let described = self.referred(id, depth).scalar();
        let described = described.filter(|&base| base != Scalar::U32 || self.language == Language::OpenCl);
        let needs_top_bit = values.iter().any(|&(_, value)| bytes < 8 && value >> (8 * bytes.max(1) - 1) > 0);
        let has_negative = values.iter().any(|&(_, value)| bytes < 8 && value < 0);
        let implied = (needs_top_bit || has_negative).then_some(needs_top_bit);
        let is_unsigned = described.map(|base| !base.is_signed()).or(told).or(implied);
        match described.or_else(|| Scalar::integer(bytes, is_unsigned != Some(true))) {
            Some(base) => {
                Type::Enum(Arc::new(Enum { name, qualified_name, base, is_sign_known: is_unsigned.is_some(), values }))
            }
            None => opaque(&name, bytes),
        }
    }

    fn record(&mut self, id: EntryId, name: &str, depth: u32) -> Type {
        if self.tree.own(id, dw::DW_AT_declaration).is_some() {
            let definition = self.tree.qualified_name(id).and_then(|name| self.definitions.get(&name).copied());
            return definition.map_or_else(|| opaque(&type_name(name), 0), |found| self.at_depth(found, depth + 1));
        }
        match (type_name(name), self.bytes(id)) {
            (name, 2) if name == "__half" => named(&name, Scalar::F16.into()),
            (name, 2) if name == "__nv_bfloat16" => named(&name, Scalar::Bf16.into()),
            (name, bytes) => {
                self.records.push(id);
                let name = if name.is_empty() { "struct".into() } else { name.into() };
                Type::Record { id: RecordId(self.records.len() as u32 - 1), name, bytes }
            }
        }
    }

    /// `None` where the place is computed at run time, as a virtual base's is.
    fn member_offset(&self, id: EntryId) -> Option<u64> {
        match self.tree.own(id, dw::DW_AT_data_member_location) {
            None => Some(0),
            Some(Value::Number(offset)) => u64::try_from(*offset).ok(),
            Some(Value::Bytes([operation, rest @ ..])) if *operation == dw::DW_OP_plus_uconst.0 => {
                EndianSlice::new(rest, LittleEndian).read_uleb128().ok()
            }
            Some(_) => None,
        }
    }

    fn member(&mut self, id: EntryId) -> Option<Member> {
        let tree = self.tree;
        let tag = tree.entries[id].tag;
        if !matches!(tag, dw::DW_TAG_member | dw::DW_TAG_inheritance) || tree.own(id, dw::DW_AT_declaration).is_some() {
            return None;
        }
        let ty = self.type_of(id);
        let mut offset = self.member_offset(id)?;
        let mut bits = None;
        if let Some(width) = tree.number(id, dw::DW_AT_bit_size).filter(|width| (1..=64).contains(width)) {
            // DWARF 2 counts from the most significant bit of a storage unit; later versions from the record's start.
            let first = match tree.number(id, dw::DW_AT_bit_offset) {
                Some(from_top) => {
                    let unit_bytes = tree.number(id, dw::DW_AT_byte_size).unwrap_or(ty.bytes() as i64);
                    let unit_end = unit_bytes.checked_add_unsigned(offset)?.checked_mul(8)?;
                    unit_end.checked_sub(from_top)?.checked_sub(width)?
                }
                None => tree.number(id, dw::DW_AT_data_bit_offset)?,
            };
            offset = u64::try_from(first).ok()? / 8;
            bits = Some(Bits { shift: (first % 8) as u8, width: width as u8 });
        }
        let given = tree.name(id).unwrap_or_default();
        let is_base = tag == dw::DW_TAG_inheritance || given.starts_with("__b_");
        let is_anonymous = given.is_empty() && matches!(ty.plain(), Type::Record { .. });
        let name = match given {
            _ if is_base => ty.to_string(),
            // nvcc gives a lambda's captured `this` no name.
            "" if ty.pointee().is_some() => "this".to_owned(),
            _ => given.to_owned(),
        };
        (!name.is_empty() || is_anonymous).then_some(Member {
            name,
            ty,
            offset,
            bits,
            is_transparent: is_base || is_anonymous,
        })
    }

    /// For each record, the mangled name that nvcc gives its first base.
    pub fn first_bases(&self) -> impl Iterator<Item = Option<&'a str>> {
        let tree = self.tree;
        let base = move |child: &EntryId| tree.name(*child)?.strip_prefix("__b_");
        self.records.iter().map(move |&record| tree.entries[record].children.iter().find_map(base))
    }

    /// The members of every record that was met, and of those that they bring in.
    pub fn members_of_records(&mut self) -> Vec<Vec<Member>> {
        let mut members = Vec::new();
        while let Some(&record) = self.records.get(members.len()) {
            let tree = self.tree;
            members.push(tree.entries[record].children.iter().filter_map(|&child| self.member(child)).collect());
        }
        members
    }
}
