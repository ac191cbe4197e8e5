//! A value as data, beside its text. Serialized, whatever JSON cannot hold exactly becomes a string.

use std::fmt::{self, Display, Formatter};

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Up to here, a reader that keeps numbers as doubles loses nothing.
const MAX_EXACT_INTEGER: u128 = 1 << 53;

#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Missing,
    Bool(bool),
    /// Also an enumerator or a `char`.
    Integer(i128),
    Float(f64),
    Address(u64),
    /// What has no other form, such as an integer of all 128 bits.
    Text(String),
    List(Vec<Value>),
    /// The members in the order of their declarations.
    Record(Vec<(String, Value)>),
}

impl Value {
    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Missing)
    }

    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Bool(truth) => Some(truth.into()),
            Self::Integer(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    /// The elements of a list, or the members of a record.
    pub fn parts(&self) -> Vec<&Self> {
        match self {
            Self::List(elements) => elements.iter().collect(),
            Self::Record(members) => members.iter().map(|(_, member)| member).collect(),
            _ => Vec::new(),
        }
    }

    pub fn member(&self, name: &str) -> Option<&Self> {
        let Self::Record(members) = self else { return None };
        members.iter().find(|member| member.0 == name).map(|(_, member)| member)
    }

    fn parsed(text: &str) -> Self {
        let address = || u64::from_str_radix(text.strip_prefix("0x")?, 16).ok().map(Self::Address);
        let is_too_wide = text.parse::<u128>().is_ok();
        let float = || text.parse().ok().filter(|_| !is_too_wide).map(Self::Float);
        text.parse().ok().map(Self::Integer).or_else(address).or_else(float).unwrap_or_else(|| Self::Text(text.into()))
    }
}

/// NaN equals NaN, since two threads that both have one do not differ.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Missing, Self::Missing) => true,
            (Self::Bool(ours), Self::Bool(theirs)) => ours == theirs,
            (Self::Integer(ours), Self::Integer(theirs)) => ours == theirs,
            (Self::Float(ours), Self::Float(theirs)) => ours == theirs || ours.is_nan() && theirs.is_nan(),
            (Self::Address(ours), Self::Address(theirs)) => ours == theirs,
            (Self::Text(ours), Self::Text(theirs)) => ours == theirs,
            (Self::List(ours), Self::List(theirs)) => ours == theirs,
            (Self::Record(ours), Self::Record(theirs)) => ours == theirs,
            _ => false,
        }
    }
}

/// For messages about values whose types are not known.
impl Display for Value {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Missing => f.write_str("nothing"),
            Self::Bool(truth) => write!(f, "{truth}"),
            Self::Integer(number) => write!(f, "{number}"),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Address(address) => write!(f, "{address:#x}"),
            Self::Text(text) => f.write_str(text),
            Self::List(elements) => {
                write!(f, "[{}]", elements.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
            Self::Record(members) => {
                let texts: Vec<_> = members.iter().map(|(name, member)| format!("{name} = {member}")).collect();
                write!(f, "{{{}}}", texts.join(", "))
            }
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Missing => out.serialize_unit(),
            Self::Bool(truth) => out.serialize_bool(*truth),
            Self::Integer(number) if number.unsigned_abs() <= MAX_EXACT_INTEGER => out.serialize_i64(*number as i64),
            Self::Float(number) if number.is_finite() => out.serialize_f64(*number),
            Self::Float(number) => out.serialize_str(&number.to_string().to_lowercase()),
            Self::Integer(_) | Self::Address(_) | Self::Text(_) => out.collect_str(self),
            Self::List(elements) => out.collect_seq(elements),
            Self::Record(members) => out.collect_map(members.iter().map(|(name, member)| (name, member))),
        }
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str("a number, or a list or a table of them")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Missing)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Value, E> {
        Ok(Value::Bool(truth))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Integer(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(Value::Integer(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(Value::Float(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::parsed(text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| elements.next_element().transpose()).collect::<Result<_, _>>().map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| members.next_entry().transpose()).collect::<Result<_, _>>().map(Value::Record)
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(AnyValue)
    }
}
