//! Launches on their way to a browser's form, which reads no launch file itself.

use lanewise_launch::Spec;
use lanewise_program::options::{Word, words};
use serde_json::Value;

use crate::problem::{Problem, Result};

/// JavaScript's numbers hold no larger integer exactly.
const MAX_EXACT: u64 = 1 << 53;

/// With strings, which a launch reads alike, for the numbers that a browser would send back changed.
pub fn for_browsers(value: Value) -> Value {
    match value {
        Value::Number(number) => {
            let is_long = number.as_i128().is_some_and(|integer| integer.unsigned_abs() > MAX_EXACT.into());
            let is_negative_zero = number.as_f64().is_some_and(|float| float == 0.0 && float.is_sign_negative());
            if is_long || is_negative_zero { number.to_string().into() } else { number.into() }
        }
        Value::Array(items) => items.into_iter().map(for_browsers).collect(),
        Value::Object(table) => table.into_iter().map(|(key, item)| (key, for_browsers(item))).collect(),
        other => other,
    }
}

/// `name` is the file's path among the uploaded files. The paths in it are made to start where theirs do.
pub fn read_launch_file(name: &str, bytes: &[u8]) -> Result<Value> {
    let mut spec = Spec::from_file(name.as_ref(), bytes)?;
    let folder = name.rsplit_once('/').map_or("", |(folder, _)| folder);
    spec.source = spec.source.map(|source| joined(folder, &source));
    if !folder.is_empty() {
        let moved = |word| match word {
            Word::IncludeFolder(path) => Word::IncludeFolder(joined(folder, &path)),
            Word::Include(path) => Word::Include(joined(folder, &path)),
            other => other,
        };
        let words = words(&spec.options).map_err(|error| Problem::invalid(error.0))?;
        spec.options = words.into_iter().map(moved).flat_map(Word::spelled).collect();
    }
    let mut launch = spec.to_json();
    move_data_files(&mut launch, folder);
    Ok(for_browsers(launch))
}

fn move_data_files(value: &mut Value, folder: &str) {
    if let Some(Value::String(path)) = value.get_mut("file").filter(|path| *path != "null") {
        *path = joined(folder, path);
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| move_data_files(item, folder)),
        Value::Object(table) => table.values_mut().for_each(|item| move_data_files(item, folder)),
        _ => {}
    }
}

fn joined(folder: &str, path: &str) -> String {
    if path.starts_with('/') {
        return path.to_owned();
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|&last| last != "..") => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    parts.join("/")
}
