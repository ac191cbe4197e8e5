//! A launch file as written, in TOML or JSON. Knows nothing of the kernel yet.

use std::path::Path;

use serde_json::{Map, Value};

use crate::error::{check_keys, fail, shown};
use crate::{Error, number};

const KEYS: &[&str] = &[
    "source",
    "kernel",
    "options",
    "grid",
    "block",
    "shared_bytes",
    "global",
    "local",
    "offset",
    "fuel",
    "cluster",
    "cooperative",
    "heap_bytes",
    "stack_bytes",
    "sub_group",
    "args",
    "variables",
    "expect",
    "program",
    "build",
    "stdout",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spec {
    pub source: Option<String>,
    pub kernel: Option<String>,
    pub options: Vec<String>,
    /// A whole program to run in place of a source, with the command that builds it and the output it must give.
    pub program: Option<String>,
    pub build: Option<String>,
    pub stdout: Option<String>,
    /// The `[[expect]]` tables, unread.
    pub expect: Vec<Value>,
    table: Map<String, Value>,
}

impl Spec {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = std::fs::read(path).map_err(|error| Error(format!("cannot read {}: {error}", path.display())))?;
        Self::from_file(path, &bytes)
    }

    /// The ending of `path` tells an Oclgrind file from the others.
    pub fn from_file(path: &Path, bytes: &[u8]) -> Result<Self, Error> {
        if lanewise_program::is_utf16(bytes) {
            fail!("{} is saved as UTF-16: save it as UTF-8", path.display());
        }
        let text = String::from_utf8_lossy(bytes);
        let spec = match path.extension().is_some_and(|ending| ending == "sim") {
            true => crate::oclgrind::parse(text.trim_start_matches('\u{feff}')).and_then(Self::from_json),
            false => Self::parse(&text),
        };
        spec.map_err(|error| Error(format!("{}: {error}", path.display())))
    }

    /// Takes JSON when the text opens with a brace, which TOML never does.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}');
        Self::from_json(if text.trim_start().starts_with('{') {
            serde_json::from_str(text).map_err(|error| Error(format!("this is not valid JSON: {error}")))?
        } else {
            json_of(toml::from_str(text).map_err(|error| Error(error.to_string().trim_end().to_owned()))?)
        })
    }

    pub fn from_json(value: Value) -> Result<Self, Error> {
        let Value::Object(mut table) = value else { fail!("a launch is a table, not {}", shown(&value)) };
        table.retain(|_, value| !value.is_null());
        check_keys("a launch", &table, KEYS)?;
        let text = |key: &str| match table.get(key) {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text.clone())),
            Some(other) => fail!("`{key}` must be a string, not {}", shown(other)),
        };
        let options = match table.get("options") {
            None => Vec::new(),
            Some(Value::String(line)) => vec![line.clone()],
            Some(list) => serde_json::from_value(list.clone())
                .map_err(|_| Error("`options` must be a list of strings, such as [\"-DTILE=16\"]".into()))?,
        };
        Ok(Self {
            source: text("source")?,
            kernel: text("kernel")?,
            program: text("program")?,
            build: text("build")?,
            stdout: text("stdout")?,
            options,
            expect: match table.shift_remove("expect") {
                None => Vec::new(),
                Some(Value::Array(tables)) => tables,
                Some(_) => fail!("write each expectation under `[[expect]]`, with two brackets"),
            },
            table,
        })
    }

    /// The launch with any changes to its source, kernel and options, and without its expectations.
    pub fn to_json(&self) -> Value {
        let mut table = self.table.clone();
        table.extend(
            [("source", &self.source), ("kernel", &self.kernel)].map(|(key, text)| (key.into(), text.clone().into())),
        );
        table.insert("options".into(), self.options.clone().into());
        table.retain(|_, value| !value.is_null());
        table.into()
    }

    /// The names that its buffers give as `file`.
    pub fn data_files(&self) -> Vec<&str> {
        let mut pending: Vec<&Value> = ["args", "variables"].iter().filter_map(|&key| self.table.get(key)).collect();
        let mut names = Vec::new();
        while let Some(value) = pending.pop() {
            names.extend(value.get("file").and_then(Value::as_str).filter(|&name| name != "null"));
            pending.extend(value.as_array().into_iter().flatten());
            pending.extend(value.as_object().into_iter().flat_map(Map::values));
        }
        names
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        self.table.get(key)
    }

    pub(crate) fn count(&self, key: &str, max: u64) -> Result<Option<u64>, Error> {
        self.get(key).map(|value| number::count(key, value, max)).transpose()
    }

    pub(crate) fn flag(&self, key: &str) -> Result<Option<bool>, Error> {
        match self.get(key) {
            Some(value) if !value.is_boolean() => fail!("`{key}` must be true or false, not {}", shown(value)),
            value => Ok(value.and_then(Value::as_bool)),
        }
    }

    pub(crate) fn section(&self, key: &str) -> Result<impl Iterator<Item = (&String, &Value)> + Clone, Error> {
        match self.get(key) {
            Some(value) if !value.is_object() => {
                fail!("`{key}` must be a table of values by name, not {}", shown(value))
            }
            table => Ok(table.and_then(Value::as_object).into_iter().flatten()),
        }
    }
}

fn json_of(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(float) => number::float_value(float),
        toml::Value::Boolean(truth) => truth.into(),
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(json_of).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(key, item)| (key, json_of(item))).collect(),
    }
}
