//! A `CUtensorMap`, in the bytes that the driver gives it on Hopper. A launch holds it as plain bytes, wherever the
//! program put it, so every engine reads the map that the GPU would. A test on a GPU holds this to the driver.

use lanewise_ptx::tensor_map::{self as layout, ELEMENTS, Field};
use lanewise_symbols::{Scalar, Type};
use serde_json::Value;

use crate::encode::Encoder;
use crate::error::{check_keys, fail, shown, unknown};
use crate::{Error, number};

const KEYS: &[&str] = &["tensor", "type", "dims", "strides", "box", "element_strides", "swizzle", "fill"];

/// The arguments of `cuTensorMapEncodeTiled`. Every list has the innermost dimension first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorMap {
    pub address: u64,
    /// A `CUtensorMapDataType`.
    pub element: usize,
    pub dims: Vec<u64>,
    /// In bytes, of each dimension but the innermost.
    pub strides: Vec<u64>,
    pub box_dims: Vec<u64>,
    pub element_strides: Vec<u64>,
    /// 0, 32, 64 or 128.
    pub swizzle_bytes: u64,
    pub fills_with_nan: bool,
}

impl TensorMap {
    pub const BYTES: usize = layout::BYTES;

    /// Refuses what the driver refuses.
    pub fn to_bytes(&self) -> Result<[u8; Self::BYTES], Error> {
        self.check()?;
        let element = &ELEMENTS[self.element];
        let mut bytes = [0; Self::BYTES];
        bytes[..8].copy_from_slice(&self.address.to_le_bytes());
        let mut set = |field: Field, value: u64| field.write(&mut bytes, value);
        set(layout::LAST_DIMENSION, self.dims.len() as u64 - 1);
        set(layout::FORMAT, element.format.into());
        set(layout::ROUNDS_TO_TF32, element.rounds_to_tf32.into());
        set(layout::SWIZZLE, (self.swizzle_bytes / 16).checked_ilog2().unwrap_or(0).into());
        set(layout::FILLS_WITH_NAN, self.fills_with_nan.into());
        for (dimension, stride) in (1..).zip(&self.strides) {
            let [low, high] = layout::stride(dimension);
            set(low, stride / layout::STRIDE_UNIT);
            set(high, (stride / layout::STRIDE_UNIT) >> 32);
        }
        for dimension in 0..self.dims.len() {
            set(layout::last_index(dimension), self.dims[dimension] - 1);
            set(layout::last_box_index(dimension), self.box_dims[dimension] - 1);
            set(layout::element_stride_less_one(dimension), self.element_strides[dimension] - 1);
        }
        set(layout::BOX_BYTES, self.box_elements() * u64::from(element.bytes));
        set(layout::SWIZZLE_PERIOD, (self.swizzle_bytes * 8).max(16));
        Ok(bytes)
    }

    fn box_elements(&self) -> u64 {
        let taken = self.box_dims.iter().zip(&self.element_strides).map(|(extent, step)| extent / step);
        taken.product()
    }

    fn check(&self) -> Result<(), Error> {
        let Some(element) = ELEMENTS.get(self.element) else { fail!("a tensor map has no type {}", self.element) };
        let rank = self.dims.len();
        if !(1..=layout::MAX_RANK).contains(&rank) {
            fail!("a tensor map has 1 to {} dimensions, not {rank}", layout::MAX_RANK);
        }
        if self.box_dims.len() != rank || self.element_strides.len() != rank || self.strides.len() != rank - 1 {
            fail!("a tensor map of {rank} dimensions has {rank} box sizes and element strides, and one stride fewer");
        }
        let within = |values: &[u64], most: u64| values.iter().all(|value| (1..=most).contains(value));
        if !within(&self.dims, 1 << 32) || !within(&self.box_dims, 256) || !within(&self.element_strides, 8) {
            fail!("a tensor map's sizes are 1 to 2^32, its box's 1 to 256, and its element strides 1 to 8");
        }
        let is_aligned = |bytes: &u64| bytes.is_multiple_of(layout::STRIDE_UNIT);
        if !is_aligned(&self.address) || !self.strides.iter().all(|stride| is_aligned(stride) && *stride < 1 << 40) {
            fail!("a tensor map's address and strides are multiples of 16 bytes, and its strides are under 2^40");
        }
        let row_bytes = self.box_dims[0] * u64::from(element.bytes);
        if !is_aligned(&row_bytes) {
            fail!("a row of a tensor map's box is a multiple of 16 bytes, not {row_bytes}");
        }
        if ![0, 32, 64, 128].contains(&self.swizzle_bytes) {
            fail!("a tensor map's swizzle is 0, 32, 64 or 128 bytes, not {}", self.swizzle_bytes);
        }
        if self.swizzle_bytes != 0 && row_bytes > self.swizzle_bytes {
            fail!("a box's rows of {row_bytes} bytes do not fit a swizzle of {}", self.swizzle_bytes);
        }
        if self.fills_with_nan && !element.is_float {
            fail!("a tensor map of {} cannot fill with NaN", element.name);
        }
        Ok(())
    }
}

pub(crate) fn is_tensor_map(ty: &Type) -> bool {
    ty.bytes() == TensorMap::BYTES as u64 && ty.plain().to_string().ends_with("CUtensorMap_st")
}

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
