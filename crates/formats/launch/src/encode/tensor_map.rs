//! A tensor map that a launch file describes.

use lanewise_ptx::tensor_map::ELEMENTS;
use lanewise_symbols::{Scalar, Type};
use serde_json::Value;

use super::Encoder;
use crate::error::{check_keys, fail, shown, unknown};
use crate::{Error, TensorMap, number};

const KEYS: &[&str] = &["tensor", "type", "dims", "strides", "box", "element_strides", "swizzle", "fill"];

impl Encoder<'_> {
    /// The bytes of a `CUtensorMap` that a launch file describes. Its `tensor` is a buffer like any other.
    pub(crate) fn tensor_map(&mut self, name: &str, value: &Value) -> Result<[u8; TensorMap::BYTES], Error> {
        let what = format!("`{name}`, a tensor map,");
        let (Some(table), Some(tensor)) = (value.as_object(), value.get("tensor")) else {
            fail!("{what} needs `tensor`, `type`, `dims` and `box`, and has {}", shown(value));
        };
        check_keys(&what, table, KEYS)?;
        let list = |key: &str| -> Result<Option<Vec<u64>>, Error> {
            let Some(given) = table.get(key) else { return Ok(None) };
            let Some(items) = given.as_array() else { fail!("`{name}.{key}` must be a list, not {}", shown(given)) };
            items.iter().map(|item| number::count(&format!("{name}.{key}"), item, 1 << 40).map(Some)).collect()
        };
        let (Some(dims), Some(box_dims)) = (list("dims")?, list("box")?) else {
            fail!("{what} needs `dims` and `box`, each with the innermost size first");
        };
        let names: Vec<&str> = ELEMENTS.iter().map(|element| element.name).collect();
        let type_name = table.get("type").and_then(Value::as_str).unwrap_or_default();
        let element = names.iter().position(|&known| known == type_name);
        let element = element.ok_or_else(|| unknown(&what, "type", type_name, &names))?;
        let dense = dims.iter().scan(u64::from(ELEMENTS[element].bytes), |bytes, &extent| {
            *bytes = bytes.saturating_mul(extent);
            Some(*bytes)
        });
        let swizzle = table.get("swizzle").map(|bytes| number::count(&format!("{name}.swizzle"), bytes, 128));
        // The other names are all of singles.
        let pointee = Type::from(number::scalar_named(type_name).unwrap_or(Scalar::F32));
        let map = TensorMap {
            address: self.pointer(name, &pointee, &pointee, tensor)?,
            element,
            strides: list("strides")?.unwrap_or_else(|| dense.take(dims.len().saturating_sub(1)).collect()),
            element_strides: list("element_strides")?.unwrap_or_else(|| vec![1; dims.len()]),
            swizzle_bytes: swizzle.transpose()?.unwrap_or(0),
            fills_with_nan: match table.get("fill") {
                None => false,
                Some(fill) if *fill == 0 => false,
                Some(fill) if *fill == "nan" => true,
                Some(other) => fail!("`{name}.fill` is 0 or \"nan\", not {}", shown(other)),
            },
            dims,
            box_dims,
        };
        map.to_bytes().map_err(|error| Error(format!("`{name}`: {error}")))
    }
}
