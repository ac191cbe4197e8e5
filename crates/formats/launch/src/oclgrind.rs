//! Reads Oclgrind's `.sim` files as launches.

use serde_json::{Map, Value, json};

use crate::error::fail;
use crate::{Error, number};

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
