//! An image, a sampler or a texture that a launch file describes.

use lanewise_symbols::{Scalar, Type};
use serde_json::{Map, Value};

use super::Encoder;
use crate::error::{check_keys, fail, shown, unknown};
use crate::image::{ADDRESSING, DESCRIPTOR, FILTERS, FORMATS, Handle, IMAGE_KEYS, ORDERS, TEXTURE_ADDRESSING};
use crate::{Error, Image, number};

const SAMPLER_KEYS: [&str; 3] = ["normalized", "addressing", "filter"];
const CONTENT_KEYS: [&str; 8] = ["fill", "values", "iota", "step", "random", "min", "max", "file"];
/// A float holds every coordinate up to here exactly.
const MAX_EXTENT: u64 = 1 << 24;

/// Takes OpenCL's own spelling too, as in `CL_UNORM_INT8`.
fn choose<T: Copy>(name: &str, key: &str, word: &Value, choices: &[(&str, T)]) -> Result<T, Error> {
    let Some(word) = word.as_str().map(str::to_lowercase) else {
        fail!("`{name}.{key}` must be a word, not {}", shown(word))
    };
    let short =
        ["clk_", "cl_", "address_", "filter_"].iter().fold(&*word, |word, prefix| word.trim_start_matches(prefix));
    let found = choices.iter().find(|(known, _)| *known == short).map(|(_, value)| *value);
    found.ok_or_else(|| {
        unknown(&format!("`{name}`"), key, short, &choices.iter().map(|(known, _)| *known).collect::<Vec<_>>())
    })
}

/// One for each axis. `addressing` is one mode, or a list of them.
fn samplers(name: &str, table: &Map<String, Value>, modes: &[(&str, u32)]) -> Result<[u32; 3], Error> {
    let is_normalized = match table.get("normalized") {
        None => false,
        Some(Value::Bool(truth)) => *truth,
        Some(other) => fail!("`{name}.normalized` must be true or false, not {}", shown(other)),
    };
    let filter = choose(name, "filter", table.get("filter").unwrap_or(&"nearest".into()), &FILTERS)?;
    let mut bits = [filter | u32::from(is_normalized); 3];
    for (axis, bits) in bits.iter_mut().enumerate() {
        let word =
            table.get("addressing").and_then(|given| if given.is_array() { given.get(axis) } else { Some(given) });
        *bits |= word.map_or(Ok(modes[0].1), |word| choose(name, "addressing", word, modes))?;
    }
    Ok(bits)
}

impl Encoder<'_> {
    pub(crate) fn handle(&mut self, name: &str, handle: Handle, value: &Value) -> Result<u64, Error> {
        let Some(table) = value.as_object() else {
            let example = handle.example().to_string().replace("\":", " = ").replace(",\"", ", ").replace("{\"", "{");
            fail!("`{name}` takes a table such as `{example}`, not {}", shown(value));
        };
        if handle == Handle::Sampler {
            check_keys(&format!("the sampler `{name}`"), table, &SAMPLER_KEYS)?;
            if table.get("addressing").is_some_and(Value::is_array) {
                fail!("`{name}.addressing` must be one word: an OpenCL sampler treats all axes alike");
            }
            return Ok(samplers(name, table, &ADDRESSING)?[0].into());
        }
        let axes = handle.axes(table);
        let sampler_keys = if handle == Handle::Texture { &SAMPLER_KEYS[..] } else { &[] };
        check_keys(
            &format!("the image `{name}`"),
            table,
            &[&axes, &IMAGE_KEYS[4..], sampler_keys, &CONTENT_KEYS].concat(),
        )?;

        let mut size = [1; 3];
        for (extent, key) in size.iter_mut().zip(&axes) {
            let Some(given) = table.get(*key) else { fail!("the image `{name}` needs `{key}`") };
            *extent = number::count(&format!("{name}.{key}"), given, MAX_EXTENT)? as u32;
            if *extent == 0 {
                fail!("`{name}.{key}` must be at least 1");
            }
        }
        let usual_order = if handle == Handle::Texture { "r" } else { "rgba" };
        let (order, channels) = choose(name, "order", table.get("order").unwrap_or(&usual_order.into()), &ORDERS)?;
        let (format, scalar) = choose(name, "format", table.get("format").unwrap_or(&"float".into()), &FORMATS)?;
        let sampler = samplers(name, table, &TEXTURE_ADDRESSING)?;

        let mut contents = table.clone();
        contents.retain(|key, _| CONTENT_KEYS.contains(&key.as_str()));
        let shape = size[..axes.len()].iter().rev().copied().chain((channels > 1).then_some(channels));
        contents.insert("shape".into(), shape.collect());
        let pixels = self.buffer_of(name, scalar, contents)?;
        let image = Image { pixels, size, order, format, pixel_bytes: channels * scalar.bytes() as u32, sampler };
        self.buffer_of(
            &format!("{name}{DESCRIPTOR}"),
            Scalar::U8,
            Map::from_iter([("values".into(), image.to_bytes().into())]),
        )
    }

    /// A buffer that knows its element type, since no pointer tells it.
    fn buffer_of(&mut self, name: &str, scalar: Scalar, contents: Map<String, Value>) -> Result<u64, Error> {
        let element = Type::from(scalar);
        let address = self.pointer(name, &element.clone().pointer_to(), &element, &contents.into())?;
        self.allocations.last_mut().into_iter().for_each(|allocation| allocation.element = Some(element.to_string()));
        Ok(address)
    }
}
