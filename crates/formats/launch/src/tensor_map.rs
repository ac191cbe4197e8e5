//! A `CUtensorMap`, in the bytes that the driver gives it on Hopper. A launch holds it as plain bytes, wherever the
//! program put it, so every engine reads the map that the GPU would. A test on a GPU holds this to the driver.

use lanewise_ptx::tensor_map::{self as layout, ELEMENTS, Field};
use lanewise_symbols::Type;

use crate::Error;
use crate::error::fail;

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
