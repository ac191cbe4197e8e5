//! Lays a written value out as the bytes of a type. Values nest, as a struct holds a pointer to a buffer of structs,
//! so the encoder's methods here and in this folder call each other.

mod buffer;
mod generate;
mod handle;
mod sized;
mod tensor_map;

use std::collections::BTreeMap;

use lanewise_program::Language;
use lanewise_ptx::Module;
use lanewise_symbols::{Bits, Member, RecordId, Scalar, Symbols, Type};
use serde_json::Value;

use crate::error::{fail, shown, unknown};
use crate::image::Handle;
use crate::layout::{flat_members, overlap, positional, put};
use crate::number::{self, Number};
use crate::tensor_map::is_tensor_map;
use crate::{Allocation, Error, Permission};

/// Gives the bytes of a buffer's `file`, or says why not.
pub type ReadFile<'a> = &'a dyn Fn(&str) -> Result<Vec<u8>, String>;

/// What a launch file is read against.
#[derive(Clone, Copy)]
pub struct Binding<'a> {
    pub language: Language,
    pub module: &'a Module,
    pub symbols: &'a Symbols,
    pub read_file: ReadFile<'a>,
    /// The room for all buffers together.
    pub max_bytes: u64,
}

/// Collects the buffers that the values point at.
pub(crate) struct Encoder<'a> {
    pub binding: Binding<'a>,
    pub allocations: Vec<Allocation>,
    pub permissions: BTreeMap<u64, Permission>,
    pub bytes_left: u64,
    pub is_rehearsal: bool,
}

impl<'a> Encoder<'a> {
    pub fn new(binding: Binding<'a>) -> Self {
        Self {
            binding,
            allocations: Vec::new(),
            permissions: BTreeMap::new(),
            bytes_left: binding.max_bytes,
            is_rehearsal: false,
        }
    }

    /// A functor or a tag, which needs no value.
    pub fn is_empty(&self, ty: &Type) -> bool {
        matches!(ty.plain(), Type::Record { id, .. } if flat_members(self.binding.symbols, *id).is_empty())
    }

    pub fn bytes_of(&mut self, name: &str, ty: &Type, value: &Value) -> Result<Vec<u8>, Error> {
        if ty.bytes() > self.binding.max_bytes {
            fail!("`{name}` takes {} bytes, which is over the limit of {}", ty.bytes(), self.binding.max_bytes);
        }
        let mut bytes = vec![0; ty.bytes() as usize];
        self.write(name, ty, None, value, &mut bytes)?;
        Ok(bytes)
    }

    /// `out` starts at the value, is zero, and may go on past it.
    pub fn write(
        &mut self,
        name: &str,
        ty: &Type,
        bits: Option<Bits>,
        value: &Value,
        out: &mut [u8],
    ) -> Result<(), Error> {
        if let Some(handle) = Handle::of(ty) {
            put(out, 8, None, self.handle(name, handle, value)?);
            return Ok(());
        }
        if is_tensor_map(ty) {
            out.iter_mut().zip(self.tensor_map(name, value)?).for_each(|(byte, new)| *byte = new);
            return Ok(());
        }
        match ty.plain() {
            Type::Scalar(scalar) => put(out, scalar.bytes(), bits, scalar_bits(name, ty, *scalar, bits, value)?),
            Type::Enum(definition) => {
                let number = match value.as_str().filter(|_| Number::of(value).is_none()) {
                    None => scalar_bits(name, ty, definition.base, bits, value)?,
                    Some(word) => {
                        let last = |name: &'_ str| name.rsplit("::").next().unwrap_or_default().to_owned();
                        let names: Vec<&str> = definition.values.iter().map(|(name, _)| name.as_str()).collect();
                        let found = definition.values.iter().find(|(name, _)| last(name) == last(word));
                        found.ok_or_else(|| unknown(&format!("`{name}`, a {ty},"), "value", word, &names))?.1 as u64
                    }
                };
                put(out, definition.base.bytes(), bits, number);
            }
            Type::Pointer { to, .. } | Type::Reference(to) => put(out, 8, None, self.pointer(name, ty, to, value)?),
            Type::Array { of, length } => self.write_list(name, ty, of, length.unwrap_or(0), value, out)?,
            Type::Vector { of, lanes } => self.write_list(name, ty, &Type::Scalar(*of), (*lanes).into(), value, out)?,
            Type::Record { id, .. } => self.write_record(name, ty, *id, value, out)?,
            _ => fail!(
                "`{name}` is a {ty}, which a launch file cannot give\nhelp: capture the launch with `lanewise run`"
            ),
        }
        Ok(())
    }

    fn write_list(
        &mut self,
        name: &str,
        ty: &Type,
        of: &Type,
        length: u64,
        value: &Value,
        out: &mut [u8],
    ) -> Result<(), Error> {
        let is_vector = matches!(ty.plain(), Type::Vector { .. });
        let items = match value {
            Value::Array(items) => items.clone(),
            Value::Object(lanes) if is_vector && length <= 4 => {
                let names = &["x", "y", "z", "w"][..length as usize];
                crate::check_keys(&format!("`{name}`, a {ty},"), lanes, names)?;
                names.iter().filter_map(|&lane| lanes.get(lane).cloned()).collect()
            }
            Value::Object(table) => {
                let bytes = self.array_contents(name, of, length, table)?;
                out.iter_mut().zip(bytes).for_each(|(byte, new)| *byte = new);
                return Ok(());
            }
            Value::String(text) if of.bytes() == 1 && !is_vector => {
                text.bytes().map(|byte| byte_for(of, byte)).collect()
            }
            // As `(float4)(1)` does.
            one if is_vector => vec![one.clone(); length as usize],
            other => fail!("`{name}` is a {ty}, so give a list of its elements, not {}", shown(other)),
        };
        if items.len() as u64 > length || (is_vector && (items.len() as u64) < length) {
            fail!("`{name}` is a {ty}, with {length} elements, not {}", items.len());
        }
        let places = out.chunks_mut(of.bytes().max(1) as usize);
        let mut items = items.iter().zip(places).enumerate();
        items.try_for_each(|(index, (item, place))| self.write(&format!("{name}[{index}]"), of, None, item, place))
    }

    fn write_record(
        &mut self,
        name: &str,
        ty: &Type,
        id: RecordId,
        value: &Value,
        out: &mut [u8],
    ) -> Result<(), Error> {
        let members = flat_members(self.binding.symbols, id);
        let listed = |members: &[Member]| {
            members.iter().map(|member| format!("{} {}", member.ty, member.name)).collect::<Vec<_>>().join(", ")
        };
        let given: Vec<(Member, &Value)> = match value {
            Value::Object(table) => {
                let names: Vec<&str> = members.iter().map(|member| member.name.as_str()).collect();
                let member = |key: &String| {
                    let found = members.iter().find(|member| member.name == *key).cloned();
                    found.ok_or_else(|| unknown(&format!("`{name}`, a {ty},"), "member", key, &names))
                };
                table.iter().map(|(key, item)| Ok((member(key)?, item))).collect::<Result<_, Error>>()?
            }
            Value::Array(items) if items.len() == positional(members.clone()).len() => {
                positional(members.clone()).into_iter().zip(items).collect()
            }
            zero if Number::of(zero) == Some(Number::Integer(0)) => return Ok(()),
            other => {
                fail!("`{name}` is a {ty}, so give a table of its members ({}), not {}", listed(&members), shown(other))
            }
        };
        let is_covered =
            |member: &Member| given.iter().any(|(other, _)| other.name == member.name || overlap(other, member));
        let needed = positional(members.clone())
            .into_iter()
            .filter(|member| member.ty.bytes() > 0 && !self.is_empty(&member.ty));
        let missing: Vec<Member> = needed.filter(|member| !is_covered(member)).collect();
        if !missing.is_empty() {
            fail!("`{name}` is a {ty}, and lacks a value for {}", listed(&missing));
        }
        for (index, (member, item)) in given.iter().enumerate() {
            if let Some((other, _)) = given[..index].iter().find(|(other, _)| overlap(other, member)) {
                fail!("`{name}.{}` and `{name}.{}` share their bytes, so give only one", other.name, member.name);
            }
            let place = out.get_mut(member.offset as usize..).unwrap_or_default();
            self.write(&format!("{name}.{}", member.name), &member.ty, member.bits, item, place)?;
        }
        Ok(())
    }
}

fn byte_for(ty: &Type, byte: u8) -> Value {
    if ty.scalar().is_some_and(Scalar::is_signed) { (byte as i8).into() } else { byte.into() }
}

pub(crate) fn scalar_bits(
    name: &str,
    ty: &Type,
    scalar: Scalar,
    bits: Option<Bits>,
    value: &Value,
) -> Result<u64, Error> {
    let letter = || match value.as_str()?.as_bytes() {
        &[letter] if scalar.bytes() == 1 => Some(Number::Integer(letter.into())),
        _ => None,
    };
    let Some(number) = Number::of(value).or_else(letter) else {
        fail!("`{name}` has type {ty}, so give a number, not {}", shown(value));
    };
    if scalar.is_float() {
        let bits = number::float_bits(scalar, number.float());
        if number.float().is_finite() && !number::float_of(scalar, bits).is_finite() {
            fail!("`{name}` has type {ty}, which cannot hold {}; write \"inf\" if that is meant", shown(value));
        }
        return Ok(bits);
    }
    let range = number::range_of(scalar, bits.map(|bits| bits.width));
    match number.integer().filter(|integer| range.contains(integer)) {
        Some(integer) => Ok(integer as u64),
        None => fail!(
            "`{name}` has type {ty}, so give a whole number from {} to {}, not {}",
            range.start(),
            range.end(),
            shown(value)
        ),
    }
}
