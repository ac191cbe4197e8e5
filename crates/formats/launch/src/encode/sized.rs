//! Arguments that go by position and by size in bytes, as Oclgrind's do:
//! `args = [{ size = 4, type = "int", values = [256] }, "null"]`.

use lanewise_ptx::Space;
use lanewise_symbols::{KernelParameter, Type};
use serde_json::Value;

use super::Encoder;
use crate::error::{fail, shown};
use crate::number::{self, Number};
use crate::{Argument, Error};

impl Encoder<'_> {
    pub(crate) fn sized_argument(&mut self, parameter: &KernelParameter, value: &Value) -> Result<Argument, Error> {
        let KernelParameter { name, ty, .. } = parameter;
        let Some(mut table) = value.as_object().filter(|table| table.contains_key("size")).cloned() else {
            let is_plain = Number::of(value).is_some() || value == "null";
            return match is_plain {
                true => self.bytes_of(name, ty, value).map(Argument::Bytes),
                false => fail!("in a list of arguments, `{name}` needs its `size` in bytes, not {}", shown(value)),
            };
        };
        let size = number::count(&format!("{name}.size"), &table.remove("size").unwrap_or_default(), u64::MAX)?;
        if parameter.pointee == Some(Space::Shared) {
            return Ok(Argument::Local { bytes: size.try_into().unwrap_or(u32::MAX) });
        }
        let declared = match ty.pointee().unwrap_or(ty).plain() {
            Type::Vector { of, .. } => Some(*of),
            other => other.scalar(),
        };
        let Some(scalar) = table.remove("type").map_or(declared, |word| number::scalar_named(word.as_str()?)) else {
            fail!("`{name}` is a {ty}, so say which scalar type its values have");
        };
        if !size.is_multiple_of(scalar.bytes()) || (ty.pointee().is_none() && size != parameter.bytes) {
            fail!("`{name}` is a {ty}, which {size} bytes of {} do not make", scalar.name());
        }
        let bytes = self.array_contents(name, &scalar.into(), size / scalar.bytes(), &table)?;
        Ok(Argument::Bytes(match ty.pointee() {
            None => bytes,
            Some(to) => {
                let element = (to.bytes() == 0).then(|| scalar.name().to_owned());
                self.allocate(name, bytes, !table.is_empty(), element, Vec::new())?.to_le_bytes().into()
            }
        }))
    }
}
