//! A test's `arg_in` and `arg_out` lines: their bytes, and whether a result is near enough to them.

use std::ffi::CString;

use anyhow::{Context, Result, bail, ensure};
use lanewise_builtins::{Scalar, Value};
use lanewise_launch::Image;

#[derive(Clone, Copy, Debug)]
enum Tolerance {
    Absolute(f64),
    /// Units in the last place.
    Ulp(u64),
}

#[derive(Clone, Debug)]
pub enum Kind {
    Value,
    Buffer,
    /// A null pointer, or for a `__local` parameter its size.
    Null,
    /// All but the address of its pixels.
    Image(Image),
}

#[derive(Clone, Debug)]
pub struct Given {
    pub index: usize,
    pub kind: Kind,
    pub bytes: Vec<u8>,
    ty: Value,
    tolerance: Tolerance,
}

fn number(word: &str, scalar: Scalar) -> Result<u64> {
    if scalar.is_float() {
        let text = CString::new(word)?;
        let mut end = std::ptr::null_mut();
        // SAFETY: the text ends in a zero, and `end` comes to point into it. Only C reads hexadecimal floats.
        let (value, next) = unsafe { (libc::strtod(text.as_ptr(), &mut end), *end) };
        ensure!(next == 0, "`{word}` is not a number");
        return Ok(scalar.nearest(value));
    }
    let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
    let magnitude = match digits.to_lowercase().strip_prefix("0x") {
        Some(hexadecimal) => i128::from_str_radix(hexadecimal, 16),
        None => i128::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    Ok((sign * magnitude.with_context(|| format!("`{word}` is not an integer"))?) as u64)
}

/// Repeats the numbers until they fill `count` elements.
fn encode(numbers: &[&str], ty: Value, count: usize) -> Result<Vec<u8>> {
    let bits: Vec<u64> = numbers.iter().map(|word| number(word, ty.scalar)).collect::<Result<_>>()?;
    let mut bits = bits.iter().cycle();
    let mut bytes = vec![0; count * ty.bytes()];
    for element in bytes.chunks_mut(ty.bytes()) {
        for (place, bits) in element.chunks_mut(ty.scalar.bytes()).take(ty.width.into()).zip(&mut bits) {
            place.copy_from_slice(&bits.to_le_bytes()[..place.len()]);
        }
    }
    Ok(bytes)
}

fn after<'a>(words: &[&'a str], key: &str) -> Result<&'a str> {
    words.iter().skip_while(|&&word| word != key).nth(1).copied().with_context(|| format!("there is no `{key}`"))
}

fn sampler(words: &[&str]) -> Result<u64> {
    let modes = ["NONE", "CLAMP_TO_EDGE", "CLAMP", "REPEAT", "MIRRORED_REPEAT"];
    let addressing = after(words, "addressing_mode")?;
    let addressing = modes.iter().position(|&mode| mode == addressing).context("unknown addressing mode")? as u64;
    let filter = if after(words, "filter_mode")? == "LINEAR" { 0x20 } else { 0x10 };
    Ok(u64::from(after(words, "normalized_coords")? == "1") | addressing << 1 | filter)
}

fn image(words: &[&str], pixel: Value) -> Result<Image> {
    let size = [after(words, "image_width")?.parse()?, after(words, "image_height")?.parse()?, 1];
    let order = after(words, "image_channel_order")?;
    let format = after(words, "image_channel_data_type")?;
    let image = Image::named(&order.to_lowercase(), &format.to_lowercase(), size).context("unknown image format")?;
    ensure!(image.pixel_bytes as usize == pixel.bytes(), "the pixels are not of the image's format");
    Ok(image)
}

impl Given {
    pub fn read(line: &str) -> Result<Self> {
        let words: Vec<&str> = line.split_whitespace().collect();
        let (words, tolerance) =
            words.split_at(words.iter().position(|&word| word == "tolerance").unwrap_or(words.len()));
        let tolerance = match tolerance {
            [_, amount, "ulp"] => Tolerance::Ulp(amount.parse()?),
            [_, amount] => Tolerance::Absolute(amount.parse()?),
            _ => Tolerance::Ulp(0),
        };
        let value = |name: &str| Value::from_name(name).with_context(|| format!("`{name}` is not a type"));
        let (kind, ty, bytes) = match words {
            [_, "sampler", settings @ ..] => {
                (Kind::Value, Scalar::ULong.into(), sampler(settings)?.to_le_bytes().into())
            }
            [_, "image", ty, rest @ ..] => {
                let (numbers, settings) =
                    rest.split_at(rest.iter().position(|word| word.starts_with("image_")).unwrap_or(0));
                let ty = value(ty)?;
                let image = image(settings, ty)?;
                (Kind::Image(image), ty, encode(numbers, ty, (image.size[0] * image.size[1]) as usize)?)
            }
            [_, "buffer", array, numbers @ ..] => {
                let (ty, count) = array.trim_end_matches(']').split_once('[').context("a buffer has no length")?;
                let (kind, numbers) = match numbers {
                    ["NULL"] => (Kind::Null, &[][..]),
                    ["repeat", numbers @ ..] | numbers => (Kind::Buffer, numbers),
                };
                (kind, value(ty)?, encode(numbers, value(ty)?, count.parse()?)?)
            }
            [_, ty, numbers @ ..] => (Kind::Value, value(ty)?, encode(numbers, value(ty)?, 1)?),
            _ => bail!("`{line}` is not an argument"),
        };
        Ok(Self { index: words[0].parse()?, kind, bytes, ty, tolerance })
    }

    fn is_near(&self, found: u64, expected: u64) -> bool {
        let scalar = self.ty.scalar;
        let found_number = scalar.to_float(found);
        let expected_number = scalar.to_float(expected);
        if !scalar.is_float() {
            let distance = scalar.to_integer(found).abs_diff(scalar.to_integer(expected));
            return match self.tolerance {
                Tolerance::Absolute(amount) => distance <= amount as u128,
                Tolerance::Ulp(amount) => distance <= amount.into(),
            };
        }
        // Floats of one sign are in the order of their bits.
        let sign = 1 << (8 * scalar.bytes() - 1);
        let rank = |bits: u64| if bits & sign == 0 { i128::from(bits) } else { -i128::from(bits ^ sign) };
        match self.tolerance {
            _ if found_number.is_nan() || expected_number.is_nan() => found_number.is_nan() && expected_number.is_nan(),
            Tolerance::Absolute(amount) => {
                found_number == expected_number || (found_number - expected_number).abs() <= amount
            }
            Tolerance::Ulp(amount) => rank(found).abs_diff(rank(expected)) <= amount.into(),
        }
    }

    pub fn check(&self, found: &[u8]) -> Result<()> {
        let Value { scalar, width } = self.ty;
        ensure!(found.len() >= self.bytes.len(), "argument {} is too short", self.index);
        let bits = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let pairs = found.chunks(scalar.bytes()).map(bits).zip(self.bytes.chunks(scalar.bytes()).map(bits));
        let show = |bits| {
            if scalar.is_float() { format!("{:?}", scalar.to_float(bits)) } else { scalar.to_integer(bits).to_string() }
        };
        for (at, (found, expected)) in pairs.enumerate().filter(|(at, _)| width != 3 || at % 4 != 3) {
            ensure!(
                self.is_near(found, expected),
                "number {at} of argument {} is {}, not {}",
                self.index,
                show(found),
                show(expected)
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_just_past_its_tolerance_fails() {
        let expected = Given::read("0 buffer float[2] 0x1p0 nan tolerance 2 ulp").unwrap();
        let found = |ulps: u32, second: f32| [(1f32.to_bits() + ulps).to_le_bytes(), second.to_le_bytes()].concat();
        assert!(expected.check(&found(2, f32::NAN)).is_ok());
        assert!(expected.check(&found(3, f32::NAN)).is_err());
        assert!(expected.check(&found(0, 0.0)).is_err());
    }
}
