//! Where a tiled tensor map keeps each of its fields, on Hopper. The first eight bytes are the tensor's address.
//! NVIDIA calls these bytes opaque, so a test on a GPU holds them to what the driver writes.

use crate::Type;

pub const BYTES: usize = 128;
pub const MAX_RANK: usize = 5;
/// Strides are kept in this many bytes.
pub const STRIDE_UNIT: u64 = 16;

/// Bits of one 32-bit word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub word: usize,
    pub shift: u32,
    pub width: u32,
}

const fn field(word: usize, shift: u32, width: u32) -> Field {
    Field { word, shift, width }
}

impl Field {
    /// Keeps only the low bits of `value`.
    pub fn write(self, map: &mut [u8; BYTES], value: u64) {
        let mask = (u32::MAX >> (32 - self.width)) << self.shift;
        let word = &mut map.as_chunks_mut().0[self.word];
        *word = (u32::from_le_bytes(*word) & !mask | (value as u32) << self.shift & mask).to_le_bytes();
    }
}

pub const IS_IM2COL: Field = field(2, 0, 1);
pub const LAST_DIMENSION: Field = field(2, 4, 3);
/// An [`Element::format`].
pub const FORMAT: Field = field(2, 7, 4);
pub const INTERLEAVE: Field = field(2, 11, 2);
/// 0 for none, and 1, 2 or 3 for 32, 64 or 128 bytes.
pub const SWIZZLE: Field = field(2, 13, 2);
pub const FILLS_WITH_NAN: Field = field(2, 15, 1);
pub const ROUNDS_TO_TF32: Field = field(2, 16, 1);
pub const BOX_BYTES: Field = field(16, 0, 32);
pub const SWIZZLE_PERIOD: Field = field(18, 0, 32);

/// The low 32 bits and the high 4, for any dimension but the innermost.
pub const fn stride(dimension: usize) -> [Field; 2] {
    [field(2 + dimension, 0, 32), field(7, 4 * (dimension as u32 - 1), 4)]
}

pub const fn last_index(dimension: usize) -> Field {
    field(8 + dimension, 0, 32)
}

pub const fn element_stride_less_one(dimension: usize) -> Field {
    field(13, 3 * dimension as u32, 3)
}

pub const fn last_box_index(dimension: usize) -> Field {
    if dimension == 0 { field(13, 24, 8) } else { field(14, 8 * (dimension as u32 - 1), 8) }
}

pub struct Element {
    /// As a launch file spells it.
    pub name: &'static str,
    pub format: u8,
    pub bytes: u8,
    pub is_float: bool,
    pub rounds_to_tf32: bool,
    /// What a copy that reduces takes it for. Of the elements that share a format, only the first has one.
    pub atomic_type: Option<Type>,
}

const fn integer(name: &'static str, format: u8, bytes: u8, atomic_type: Option<Type>) -> Element {
    Element { name, format, bytes, is_float: false, rounds_to_tf32: false, atomic_type }
}

const fn float(name: &'static str, format: u8, bytes: u8, atomic_type: Option<Type>) -> Element {
    Element { is_float: true, ..integer(name, format, bytes, atomic_type) }
}

/// In the order of `CUtensorMapDataType`.
pub const ELEMENTS: [Element; 13] = [
    integer("uint8", 0, 1, None),
    integer("uint16", 1, 2, None),
    integer("uint32", 2, 4, Some(Type::U32)),
    integer("int32", 3, 4, Some(Type::S32)),
    integer("uint64", 4, 8, Some(Type::U64)),
    integer("int64", 5, 8, Some(Type::S64)),
    float("float16", 6, 2, Some(Type::F16)),
    float("float32", 7, 4, Some(Type::F32)),
    float("float64", 9, 8, Some(Type::F64)),
    float("bfloat16", 10, 2, Some(Type::Bf16)),
    float("float32_ftz", 8, 4, Some(Type::F32)),
    Element { rounds_to_tf32: true, ..float("tfloat32", 7, 4, None) },
    Element { rounds_to_tf32: true, ..float("tfloat32_ftz", 8, 4, None) },
];
