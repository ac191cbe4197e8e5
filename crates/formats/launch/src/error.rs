//! Messages for whoever wrote the launch.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[error("{0}")]
pub struct Error(pub String);

macro_rules! fail {
    ($($words:tt)*) => { return Err($crate::Error(format!($($words)*))) };
}
pub(crate) use fail;

/// The name that `wrong` is most likely a slip for.
pub fn nearest<'a>(wrong: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong: String = wrong.chars().take(100).collect::<String>().to_lowercase();
    let scored = names.into_iter().map(|name| {
        let lower = name.to_lowercase();
        (strsim::damerau_levenshtein(&wrong, &lower), lower.starts_with(&wrong) || wrong.starts_with(&lower), name)
    });
    let near =
        scored.filter(|&(edits, is_prefix, name)| edits <= name.len().div_ceil(3) || (is_prefix && name.len() > 2));
    near.min_by_key(|&(edits, ..)| edits).map(|(.., name)| name)
}

/// Says that `owner` has no `kind` called `wrong`, and what it does have.
pub(crate) fn unknown(owner: &str, kind: &str, wrong: &str, names: &[&str]) -> Error {
    const MAX_LISTED: usize = 40;
    let listed: Vec<String> = names.iter().take(MAX_LISTED).map(|name| format!("`{name}`")).collect();
    let help = match nearest(wrong, names.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if names.is_empty() => "it has none".to_owned(),
        None => format!("it has {}{}", listed.join(", "), if names.len() > MAX_LISTED { " and more" } else { "" }),
    };
    Error(format!("{owner} has no {kind} `{wrong:.100}`; {help}"))
}

pub fn check_keys(owner: &str, table: &Map<String, Value>, keys: &[&str]) -> Result<(), Error> {
    table.keys().find(|key| !keys.contains(&key.as_str())).map_or(Ok(()), |key| Err(unknown(owner, "key", key, keys)))
}

/// A value as a message quotes it.
pub(crate) fn shown(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("a list of {}", items.len()),
        Value::Object(_) => "a table".to_owned(),
        scalar => format!("{:.60}", scalar.to_string()),
    }
}
