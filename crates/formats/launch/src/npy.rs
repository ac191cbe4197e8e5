//! Reads a NumPy file into C order and little-endian bytes. Never converts a number from one type to another.

use lanewise_symbols::{Scalar, Type};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use serde_json::Value;

use crate::Error;
use crate::error::fail;
use crate::number::value_of;

#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// Absent for records and for raw bytes.
    pub scalar: Option<Scalar>,
    pub shape: Vec<u64>,
    pub bytes: Vec<u8>,
}

impl Array {
    /// A file whose name does not end in `.npy` is the buffer's own bytes.
    pub fn from_file(name: &str, bytes: Vec<u8>) -> Result<Self, String> {
        match name.to_lowercase().rsplit('.').next() {
            Some("npy") => Self::from_npy(&bytes),
            Some("npz") => Err("it is an archive of arrays; save the one you need with numpy.save".into()),
            _ => Ok(Self { scalar: None, shape: Vec::new(), bytes }),
        }
    }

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
        let DType::Plain(plain) = dtype else { return Ok(Self { scalar: None, shape, bytes }) };
        let (scalar, number_bytes) = match (plain.type_char(), item_bytes) {
            (TypeChar::Bool, _) => (Some(Scalar::Bool), 1),
            (kind @ (TypeChar::Int | TypeChar::Uint), _) => {
                (Scalar::integer(item_bytes as u64, kind == TypeChar::Int), item_bytes)
            }
            (TypeChar::Float, 2) => (Some(Scalar::F16), 2),
            (TypeChar::Float, 4) | (TypeChar::Complex, 8) => (Some(Scalar::F32), 4),
            (TypeChar::Float, 8) | (TypeChar::Complex, 16) => (Some(Scalar::F64), 8),
            (TypeChar::RawData, _) => (None, 1),
            _ => return Err(format!("no kernel type matches its dtype, {plain}")),
        };
        if plain.endianness() == Endianness::Big {
            bytes.chunks_mut(number_bytes).for_each(<[u8]>::reverse);
        }
        Ok(Self { scalar, shape, bytes })
    }

    /// Its numbers as launches spell them, grouped evenly into `length` elements.
    pub fn elements(&self, length: u64) -> Result<Vec<Value>, Error> {
        let Some(scalar) = self.scalar else { fail!("the expected array must hold plain numbers") };
        let numbers = self.bytes.chunks_exact(scalar.bytes() as usize).map(|bytes| value_of(scalar, bytes));
        let numbers: Vec<Value> = numbers.collect();
        match numbers.len() as u64 {
            count if count == length => Ok(numbers),
            count if count > 0 && self.shape.last().is_some_and(|&last| last.checked_mul(length) == Some(count)) => {
                Ok(numbers.chunks((count / length) as usize).map(Value::from).collect())
            }
            _ => fail!("the expected array's shape is {:?}, and the buffer has {length} elements", self.shape),
        }
    }

    /// Gives its shape in whole elements, each made of `scalars`.
    pub(crate) fn check_holds(&self, name: &str, element: &Type, scalars: &[Scalar]) -> Result<Vec<u64>, Error> {
        // NumPy has no bfloat16, so people save its bits.
        let fits = |own, wanted| own == wanted || (wanted == Scalar::Bf16 && matches!(own, Scalar::U16 | Scalar::I16));
        if let Some(own) = self.scalar
            && let Some(&wanted) = scalars.iter().find(|&&wanted| !fits(own, wanted))
        {
            fail!(
                "`{name}` holds {element}, but its file holds {}; save it with `.astype(\"{}\")`",
                dtype_name(own),
                dtype_name(wanted)
            );
        }
        if !(self.bytes.len() as u64).is_multiple_of(element.bytes()) {
            fail!("the file for `{name}` has {} bytes, and each {element} takes {}", self.bytes.len(), element.bytes());
        }
        let (mut shape, length) = (self.shape.clone(), self.bytes.len() as u64 / element.bytes());
        while length > 0 && shape.iter().product::<u64>() > length {
            shape.pop();
        }
        Ok(shape)
    }
}

fn dtype_name(scalar: Scalar) -> String {
    let kind = match scalar {
        Scalar::Bool => return "bool".into(),
        Scalar::Bf16 => "bfloat",
        _ if scalar.is_float() => "float",
        _ if scalar.is_signed() => "int",
        _ => "uint",
    };
    format!("{kind}{}", scalar.bytes() * 8)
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
