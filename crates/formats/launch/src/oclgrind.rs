//! Oclgrind's `.sim` files. Their arguments go by position and by size in bytes, which a launch also takes:
//! `args = [{ size = 4, type = "int", values = [256] }, "null"]`.

use lanewise_ptx::Space;
use lanewise_symbols::{KernelParameter, Type};
use serde_json::{Map, Value, json};

use crate::encode::Encoder;
use crate::error::{fail, shown};
use crate::number::{self, Number};
use crate::{Argument, Error};

/// Gives the launch that the text stands for.
pub(crate) fn parse(text: &str) -> Result<Value, Error> {
    let lines: Vec<&str> = text.lines().map(|line| line.split('#').next().unwrap_or_default()).collect();
    let text = lines.join("\n");
    let mut sections = text.split('<');
    let heading: Vec<&str> = sections.next().unwrap_or_default().split_whitespace().collect();
    let [source, kernel, sizes @ ..] = &heading[..] else {
        fail!("it must begin with a source file and a kernel's name")
    };
    if sizes.len() != 6 {
        fail!("three global and three local sizes must follow the kernel's name, not {} numbers", sizes.len());
    }
    let argument = |(section, number)| argument(section).map_err(|error| Error(format!("argument {number}: {error}")));
    let args: Vec<Value> = sections.zip(1..).map(argument).collect::<Result<_, _>>()?;
    Ok(json!({ "source": source, "kernel": kernel, "global": sizes[..3], "local": sizes[3..], "args": args }))
}

/// From just after its `<`.
fn argument(section: &str) -> Result<Value, Error> {
    let Some((header, data)) = section.split_once('>') else { fail!("its `<` has no `>`") };
    let is_hex = header.split_whitespace().any(|word| word == "hex");
    let spelled =
        |word: &str| Value::from(if is_hex && !word.starts_with("0x") { format!("0x{word}") } else { word.to_owned() });
    let mut table = Map::new();
    for word in header.split_whitespace() {
        match word.split_once('=').unwrap_or((word, "")) {
            ("null", "") => return Ok("null".into()),
            ("dump" | "hex" | "noinit" | "ro" | "wo", "") => {}
            ("size", bytes) => table.extend([("size".into(), bytes.into())]),
            ("fill", value) => table.extend([("fill".into(), spelled(value))]),
            ("range", range) => match range.split(':').collect::<Vec<_>>()[..] {
                [first, step, _last] => table.extend([("iota".into(), spelled(first)), ("step".into(), spelled(step))]),
                _ => fail!("a range is `first:step:last`, not `{range}`"),
            },
            (name, "") if number::scalar_named(name).is_some() => table.extend([("type".into(), name.into())]),
            _ => fail!("`{word}` means nothing in a header"),
        }
    }
    let values: Vec<Value> = data.split_whitespace().map(spelled).collect();
    table.extend((!values.is_empty()).then(|| ("values".into(), values.into())));
    Ok(table.into())
}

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
        let own = match ty.pointee().unwrap_or(ty).plain() {
            Type::Vector { of, .. } => Some(*of),
            other => other.scalar(),
        };
        let Some(scalar) = table.remove("type").map_or(own, |word| number::scalar_named(word.as_str()?)) else {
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
