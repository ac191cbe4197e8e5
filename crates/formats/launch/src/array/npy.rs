//! Reads a NumPy file into C order and little-endian bytes. Never converts a number from one type to another.

use lanewise_symbols::Scalar;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::{Array, Column, Contents};

/// Bounds the work for a record with a huge array in it.
const MAX_ITEM_BYTES: usize = 8 << 20;

/// The numbers of one item, each with whether it is big-endian.
#[derive(Default)]
struct Layout {
    columns: Vec<(Column, bool)>,
    bytes: usize,
}

impl Layout {
    fn add(&mut self, dtype: &DType, field: &str) -> Result<(), String> {
        let plain = match dtype {
            DType::Plain(plain) => plain,
            DType::Array(length, of) if of.num_bytes() == Some(0) || *length == 0 => return Ok(()),
            DType::Array(length, of) => return (0..*length).try_for_each(|_| self.add(of, field)),
            DType::Record(fields) => {
                return fields.iter().try_for_each(|member| {
                    self.add(&member.dtype, if field.is_empty() { &member.name } else { field })
                });
            }
        };
        let size = dtype.num_bytes().unwrap_or(0);
        let scalar = match (plain.type_char(), size) {
            (TypeChar::Bool, _) => Some(Scalar::Bool),
            (kind @ (TypeChar::Int | TypeChar::Uint), _) => Scalar::integer(size as u64, kind == TypeChar::Int),
            (TypeChar::Float, 2) => Some(Scalar::F16),
            (TypeChar::Float, 4) | (TypeChar::Complex, 8) => Some(Scalar::F32),
            (TypeChar::Float, 8) | (TypeChar::Complex, 16) => Some(Scalar::F64),
            (TypeChar::ByteStr, _) if !field.is_empty() => Some(Scalar::I8),
            // A record's padding, or bytes of a type that NumPy lacks.
            (TypeChar::RawData, _) => None,
            _ => return Err(format!("no kernel type matches its dtype, {plain}")),
        };
        if let Some(scalar) = scalar {
            let offsets = (self.bytes..self.bytes + size).step_by(scalar.bytes() as usize);
            let column = |offset| Column { offset, scalar, field: field.to_owned() };
            self.columns.extend(offsets.map(|offset| (column(offset), plain.endianness() == Endianness::Big)));
        }
        self.bytes += size;
        Ok(())
    }
}

impl Array {
    pub fn from_npy(mut file: &[u8]) -> Result<Self, String> {
        let header = NpyHeader::from_reader(&mut file).map_err(|error| format!("it is not a .npy file ({error})"))?;
        let dtype = header.dtype();
        let item_bytes = dtype.num_bytes().filter(|&bytes| bytes > 0 && !header.uses_pickled_array());
        let item_bytes = item_bytes.ok_or("it holds Python objects, not numbers")?;
        let shape = header.shape().to_vec();
        let needed = shape.iter().fold(item_bytes as u64, |bytes, &extent| bytes.saturating_mul(extent));
        let data = file.get(..needed as usize);
        let data = data.ok_or_else(|| format!("it is cut short: its shape {shape:?} needs {needed} bytes"))?;

        let mut bytes = match header.order() {
            Order::C => data.to_vec(),
            Order::Fortran => in_c_order(data, item_bytes, &shape),
        };
        if item_bytes > MAX_ITEM_BYTES {
            return Err(format!("each of its items takes over {} MiB", MAX_ITEM_BYTES >> 20));
        }
        let mut layout = Layout::default();
        layout.add(&dtype, "")?;
        for (column, _) in layout.columns.iter().filter(|(_, is_big_endian)| *is_big_endian) {
            let number = column.offset..column.offset + column.scalar.bytes() as usize;
            bytes.chunks_exact_mut(item_bytes).for_each(|item| item[number.clone()].reverse());
        }
        let columns: Vec<Column> = layout.columns.into_iter().map(|(column, _)| column).collect();
        let contents =
            if columns.is_empty() { Contents::Raw(bytes) } else { Contents::Items { columns, item_bytes, bytes } };
        Ok(Self { shape, contents })
    }
}

fn in_c_order(data: &[u8], item_bytes: usize, shape: &[u64]) -> Vec<u8> {
    let items = (0..data.len() / item_bytes).flat_map(|mut index| {
        let position = shape.iter().rev().fold(0, |position, &extent| {
            let coordinate = index % extent as usize;
            index /= extent as usize;
            position * extent as usize + coordinate
        });
        &data[position * item_bytes..][..item_bytes]
    });
    items.copied().collect()
}
