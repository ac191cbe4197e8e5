//! Shows a library's type as what it stands for.

use lanewise_ptx::op::{Element, Float8};
use lanewise_symbols::{Scalar, Type};

use super::{Shown, Walker, float, sequence, show_bits};
use crate::arithmetic::{Number, decode, mask};
use crate::library::{Field, Form, Integers, Strides};
use crate::{Location, Missing, Value};

/// `e5m2` is the top of a half. `e4m3` has no infinity, and one NaN of each sign.
fn eight_bit_float(is_e5m2: bool, bits: u64) -> f64 {
    let as_half = |bits: u64| f64::from(half::f16::from_bits(bits as u16));
    match is_e5m2 {
        true => as_half(bits << 8),
        false if bits & 0x7f == 0x7f => f64::NAN,
        false => 256.0 * as_half((bits & 0x80) << 8 | (bits & 0x7f) << 7),
    }
}

/// An element of a warp's matrix, which is in the lowest bits.
pub fn show_element(element: Element, bits: u64) -> Shown {
    let scalar = match element {
        Element::F64 => Scalar::F64,
        Element::F32 | Element::Tf32 => Scalar::F32,
        Element::F16 => Scalar::F16,
        Element::Bf16 => Scalar::Bf16,
        Element::Float8(format) => return float(eight_bit_float(format == Float8::E5m2, bits & 0xff), Scalar::F32),
        Element::Integer { bits: width, is_signed } => {
            let raised = bits << (64 - width);
            let number = if is_signed { (raised as i64 >> (64 - width)) as u64 } else { raised >> (64 - width) };
            return show_bits(&Scalar::I64.into(), number);
        }
    };
    show_bits(&scalar.into(), bits & mask(scalar))
}

/// One subscript of a tensor, as the extents and strides that it runs through, the fastest first.
type Axis = Vec<(i64, i64)>;

fn offset_along(axis: &Axis, mut index: i64) -> i64 {
    axis.iter().fold(0, |offset, &(extent, stride)| {
        let digit = index % extent;
        index /= extent;
        offset.wrapping_add(digit.wrapping_mul(stride))
    })
}

fn flattened(value: &Value) -> Option<Vec<i64>> {
    match value {
        Value::Integer(number) => Some(vec![(*number).try_into().ok()?]),
        Value::List(parts) => Some(parts.iter().map(flattened).collect::<Option<Vec<_>>>()?.concat()),
        _ => None,
    }
}

fn modes(value: &Value) -> Option<Vec<Vec<i64>>> {
    match value {
        Value::List(modes) => modes.iter().map(flattened).collect(),
        single => Some(vec![flattened(single)?]),
    }
}

/// Where each extent follows the last with no gap.
fn packed<'a>(extents: impl Iterator<Item = &'a Vec<i64>>) -> Vec<Vec<i64>> {
    extents
        .scan(1i64, |next, extent| Some(vec![std::mem::replace(next, next.wrapping_mul(*extent.first()?))]))
        .collect()
}

impl Walker<'_> {
    fn field(&mut self, field: &Field, start: Location, depth: u32) -> Shown {
        self.value(&field.ty, start.plus(field.offset), None, depth + 1)
    }

    fn bits(&self, field: &Field, start: Location) -> Option<u64> {
        self.machine.read(start.plus(field.offset), field.ty.scalar()?.bytes()).ok()
    }

    /// As CuTe prints them, with `_` before one that the compiler knows.
    fn integers(&self, integers: &Integers, start: Location) -> Option<Shown> {
        Some(match integers {
            Integers::Static(number) => Shown { value: Value::Integer((*number).into()), text: format!("_{number}") },
            Integers::Untold => Shown { value: Value::Missing, text: "…".to_owned() },
            Integers::Dynamic(field) => {
                let Number::Integer(number) = decode(self.bits(field, start)?, field.ty.scalar()?) else { return None };
                Shown { value: Value::Integer(number), text: number.to_string() }
            }
            Integers::Group(parts) => {
                let parts = parts.iter().map(|part| self.integers(part, start).map(|shown| (shown.value, shown.text)));
                let (values, texts): (Vec<_>, Vec<_>) = parts.collect::<Option<Vec<_>>>()?.into_iter().unzip();
                Shown { value: Value::List(values), text: format!("({})", texts.join(",")) }
            }
        })
    }

    fn strided(&mut self, of: &Type, first: Location, axes: &[Axis], depth: u32) -> Shown {
        let Some((axis, inner)) = axes.split_first() else { return self.value(of, first, None, depth + 1) };
        let length = axis.iter().fold(1i64, |length, (extent, _)| length.saturating_mul(*extent));
        let mut parts = Vec::new();
        while (parts.len() as i64) < length && self.n_scalars < self.format.max_scalars {
            let offset = offset_along(axis, parts.len() as i64).wrapping_mul(of.bytes() as i64);
            parts.push(self.strided(of, first.plus(offset), inner, depth));
        }
        // An axis of no length must still use up the budget.
        self.n_scalars += usize::from(parts.is_empty());
        let is_whole = parts.len() as i64 == length;
        self.is_cut |= !is_whole;
        sequence(parts, is_whole, ['[', ']'])
    }

    fn viewed(&mut self, data: &Field, start: Location, axes: &[Axis], depth: u32) -> Option<Shown> {
        axes.iter().flatten().all(|(extent, _)| *extent >= 0).then_some(())?;
        let (of, first) = match data.ty.plain() {
            Type::Array { of, .. } => (of, start.plus(data.offset)),
            Type::Pointer { to, .. } => (to, Location::Memory(self.bits(data, start)?)),
            _ => return None,
        };
        Some(self.strided(of, first, axes, depth + 4))
    }

    fn tensor(
        &mut self,
        data: &Field,
        shape: &Integers,
        strides: &Strides,
        start: Location,
        depth: u32,
    ) -> Option<Shown> {
        let shape = self.integers(shape, start)?;
        let extents = modes(&shape.value)?;
        let sizes = || extents.concat().iter().map(i64::to_string).collect::<Vec<_>>().join(" x ");
        let (heading, strides) = match strides {
            Strides::ColumnMajor => (sizes(), packed(extents.iter())),
            Strides::RowMajor => (sizes(), packed(extents.iter().rev()).into_iter().rev().collect()),
            Strides::Given(strides) => {
                let strides = self.integers(strides, start)?;
                (format!("{}:{}", shape.text, strides.text), modes(&strides.value)?)
            }
        };
        extents.iter().map(Vec::len).eq(strides.iter().map(Vec::len)).then_some(())?;
        let axis = |(extents, strides): (Vec<i64>, Vec<i64>)| extents.into_iter().zip(strides).collect();
        let axes: Vec<Axis> = extents.into_iter().zip(strides).map(axis).collect();
        let Shown { value, text } = self.viewed(data, start, &axes, depth)?;
        Some(Shown { value, text: format!("{heading} {text}") })
    }

    /// `None` where what gives it its form has no value, so that the members say why.
    pub(super) fn form(&mut self, form: &Form, start: Location, depth: u32) -> Option<Shown> {
        match form {
            Form::Array(elements) => Some(self.field(elements, start, depth)),
            Form::Number(scalar) => Some(self.value(&(*scalar).into(), start, None, depth)),
            Form::Tuple(elements) => {
                let parts = elements.iter().map(|element| self.field(element, start, depth)).collect();
                Some(sequence(parts, true, ['(', ')']))
            }
            Form::Optional { is_engaged, value } => Some(match self.bits(is_engaged, start)? {
                0 => Shown { value: Value::Text("nullopt".to_owned()), text: "nullopt".to_owned() },
                _ => self.field(value, start, depth),
            }),
            Form::Complex(parts) => {
                let [real, imaginary] = parts.each_ref().map(|part| self.field(part, start, depth));
                let text = match imaginary.text.strip_prefix('-') {
                    Some(magnitude) => format!("{} - {magnitude}i", real.text),
                    None => format!("{} + {}i", real.text, imaginary.text),
                };
                let is_whole = !real.value.is_missing() && !imaginary.value.is_missing();
                is_whole.then_some(Shown { value: Value::List(vec![real.value, imaginary.value]), text })
            }
            &Form::Float8 { is_e5m2, count } => {
                let number = |index: u64| {
                    let bits = self.machine.read(start.plus(index as i64), 1);
                    bits.map_or_else(
                        |missing: Missing| missing.into(),
                        |bits| float(eight_bit_float(is_e5m2, bits), Scalar::F32),
                    )
                };
                let mut parts: Vec<Shown> = (0..count).map(number).collect();
                self.n_scalars += parts.len();
                if count == 1 { parts.pop() } else { Some(sequence(parts, true, ['(', ')'])) }
            }
            Form::Span { data, length } => {
                let length = *flattened(&self.integers(length, start)?.value)?.first()?;
                self.viewed(data, start, &[vec![(length, 1)]], depth)
            }
            Form::Tensor { data, shape, strides } => self.tensor(data, shape, strides, start, depth),
            Form::Integers(integers) => self.integers(integers, start),
            Form::Layout([shape, stride]) => {
                let shape = self.integers(shape, start)?;
                let stride = self.integers(stride, start)?;
                let text = format!("{}:{}", shape.text, stride.text);
                Some(Shown {
                    value: Value::Record(vec![("shape".into(), shape.value), ("stride".into(), stride.value)]),
                    text,
                })
            }
        }
    }
}
