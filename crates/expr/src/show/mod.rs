//! A value as data and as text. Each scalar is read by itself, so one that is missing spoils no neighbour.

mod forms;

use std::collections::BTreeSet;

use lanewise_ptx::Space;
use lanewise_symbols::{Bits, Enum, Member, Scalar, Symbols, Type};

pub use forms::show_element;

use crate::arithmetic::{Number, decode, mask};
use crate::eval::{at_place, if_certain, read_scalar, scalar};
use crate::library::form_of;
use crate::typed::Kind;
use crate::{Expression, Location, Machine, Missing, Notation, Reading, Value};

/// The type of `threadIdx` and its kin.
pub(crate) const DIM3: &str = "uint3";
/// The one member of a C++ AMP `index` or `extent`, which shows as a tuple.
pub(crate) const COORDINATES: &str = "__coordinates";

/// How nvcc begins the name of a virtual base, which it lists at its place in a whole object of the type.
pub(crate) const VIRTUAL_BASE: &str = "__v_";

const STRING_BYTES: i64 = 64;
const TEXT_ELEMENTS: usize = 32;
const MAX_DEPTH: u32 = 16;

#[derive(Clone, Debug, PartialEq)]
pub struct Shown {
    /// Where it is missing, the text says why.
    pub value: Value,
    pub text: String,
}

impl From<Missing> for Shown {
    fn from(missing: Missing) -> Self {
        Self { value: Value::Missing, text: missing.to_string() }
    }
}

#[derive(Clone, Copy)]
pub struct Format<'a> {
    pub symbols: &'a Symbols,
    /// An array ends early, with `…` in its text, once the value has this many scalars.
    pub max_scalars: usize,
    pub notation: Notation,
    /// Even of a library's type, such as a `span`, which otherwise shows as what it stands for.
    pub lists_members: bool,
}

impl<'a> Format<'a> {
    pub fn natural(symbols: &'a Symbols, max_scalars: usize) -> Self {
        Self { symbols, max_scalars, notation: Notation::Natural, lists_members: false }
    }

    fn scalar(self, ty: &Type, bits: u64) -> Shown {
        let Shown { value, text } = show_bits(ty, bits);
        Shown { value, text: self.notation.write(ty, bits).unwrap_or(text) }
    }
}

fn float(value: f64, ty: Scalar) -> Shown {
    // The text has the fewest digits that tell the value from its neighbours.
    let text = if ty == Scalar::F64 { format!("{value:?}") } else { format!("{:?}", value as f32) };
    Shown { value: Value::Float(value), text }
}

/// Whether its enumerators are bits to be combined. Those that merely count, such as 0, 1, 2, are not, though each of
/// these is one bit or none; nor are 1 and 2 alone enough to tell.
fn holds_flags(values: &BTreeSet<u64>) -> bool {
    let bits = values.iter().filter(|value| value.is_power_of_two());
    let all = bits.clone().fold(0, |all, bit| all | bit);
    let is_counting = values.iter().zip(values.iter().skip(1)).all(|(value, next)| next - value == 1);
    bits.count() > 1 && !is_counting && values.iter().all(|value| value & !all == 0)
}

fn enumerator(definition: &Enum, bits: u64, number: i128) -> String {
    let values =
        || definition.values.iter().map(|(name, value)| (name.as_str(), *value as u64 & mask(definition.base)));
    let names: Vec<_> = values().filter(|&(_, value)| value == bits).map(|(name, _)| name).collect();
    if !names.is_empty() {
        return format!("{} ({number})", names.join(" = "));
    }
    let mut unnamed = bits;
    let mut flags = Vec::new();
    for (name, flag) in values().filter(|(_, value)| value.is_power_of_two()) {
        // An alias comes after the name that has taken its bit.
        flags.extend((unnamed & flag != 0).then_some(name));
        unnamed &= !flag;
    }
    match unnamed == 0 && bits != 0 && holds_flags(&values().map(|(_, value)| value).collect()) {
        true => format!("{} ({number})", flags.join(" | ")),
        false => number.to_string(),
    }
}

/// A scalar, enum or pointer, from its bits.
pub fn show_bits(ty: &Type, bits: u64) -> Shown {
    let Some(scalar) = ty.scalar() else { return Missing::Opaque(ty.to_string()).into() };
    if let Err(missing) = if_certain(ty, bits & mask(scalar)) {
        return missing.into();
    }
    let number = match decode(bits, scalar) {
        Number::Float(value) => return float(value, scalar),
        Number::Integer(number) => number,
    };
    let text = match ty.plain() {
        Type::Pointer { .. } => return Shown { value: Value::Address(bits), text: format!("{bits:#x}") },
        Type::Scalar(Scalar::Bool) if number <= 1 => {
            return Shown { value: Value::Bool(number == 1), text: (number == 1).to_string() };
        }
        Type::Enum(definition) => enumerator(definition, bits & mask(scalar), number),
        Type::Scalar(Scalar::I8)
            if (32..127).contains(&number) && ty.to_string().trim_start_matches("const ") == "char" =>
        {
            format!("{number} {:?}", number as u8 as char)
        }
        _ => number.to_string(),
    };
    Shown { value: Value::Integer(number), text }
}

fn inner_text(part: &Shown) -> String {
    if part.value.is_missing() { format!("<{}>", part.text) } else { part.text.clone() }
}

/// The reason that every part gives, where none has a value.
fn all_missing<'a>(mut parts: impl Iterator<Item = &'a Shown>) -> Option<Shown> {
    let first = parts.next().filter(|first| first.value.is_missing())?;
    parts.all(|part| part == first).then(|| first.clone())
}

fn sequence(parts: Vec<Shown>, is_whole: bool, [open, close]: [char; 2]) -> Shown {
    all_missing(parts.iter()).filter(|_| is_whole).unwrap_or_else(|| {
        let mut texts: Vec<_> = parts.iter().take(TEXT_ELEMENTS).map(inner_text).collect();
        texts.extend((!is_whole || parts.len() > TEXT_ELEMENTS).then(|| "…".to_owned()));
        Shown {
            text: format!("{open}{}{close}", texts.join(", ")),
            value: Value::List(parts.into_iter().map(|part| part.value).collect()),
        }
    })
}

fn record(mut parts: Vec<(String, Shown)>) -> Shown {
    let is_untouched = |part: &Shown| part.value.is_missing() && *part == Missing::Untouched.into();
    if !parts.iter().all(|(_, part)| is_untouched(part)) {
        parts.retain(|(_, part)| !is_untouched(part));
    }
    all_missing(parts.iter().map(|part| &part.1)).unwrap_or_else(|| {
        let texts: Vec<_> = parts.iter().map(|(name, part)| format!("{name} = {}", inner_text(part))).collect();
        let members = parts.into_iter().map(|(name, part)| (name, part.value)).collect();
        Shown { text: format!("{{{}}}", texts.join(", ")), value: Value::Record(members) }
    })
}

struct Walker<'a> {
    machine: &'a dyn Machine,
    format: Format<'a>,
    n_scalars: usize,
    is_cut: bool,
}

impl<'a> Walker<'a> {
    fn new(machine: &'a dyn Machine, format: Format<'a>) -> Self {
        Self { machine, format, n_scalars: 0, is_cut: false }
    }

    fn scalar(&self, ty: &Type, bits: u64) -> Shown {
        let Shown { value, text } = self.format.scalar(ty, bits);
        let with_string = || Some(format!("{text} {:?}", self.string(ty, bits)?));
        Shown { value, text: self.machine.describe_handle(ty, bits).or_else(with_string).unwrap_or(text) }
    }

    /// What a `const char *` points at, where that is short, printable and ended.
    fn string(&self, ty: &Type, bits: u64) -> Option<String> {
        let Type::Pointer { to, space } = ty.plain() else { return None };
        let start = Location::Memory(bits.wrapping_add(self.machine.window(*space)));
        let is_text = matches!(&**to, Type::Const(letter) if **letter == Scalar::I8.into())
            || (*space == Space::Const && **to == Scalar::I8.into());
        let mut text = String::new();
        for index in (0..STRING_BYTES).take_while(|_| is_text) {
            match self.machine.read(start.plus(index), 1).ok()? as u8 {
                0 => return (index > 0).then_some(text),
                byte @ (b' '..=b'~' | b'\n' | b'\t') => text.push(byte.into()),
                _ => return None,
            }
        }
        None
    }

    fn wide_integer(&self, name: &str, location: Location) -> Reading<Shown> {
        let low = self.machine.read(location, 8)?;
        let high = self.machine.read(location.plus(8), 8)?;
        let bits = u128::from(high) << 64 | u128::from(low);
        let text = if name.contains("unsigned") { bits.to_string() } else { (bits as i128).to_string() };
        Ok(Shown { value: text.parse().map_or_else(|_| Value::Text(text.clone()), Value::Integer), text })
    }

    fn elements(&mut self, of: &Type, length: Option<u64>, start: Location, depth: u32, brackets: [char; 2]) -> Shown {
        let mut parts = Vec::new();
        // An array of no stated length goes on as far as its memory does.
        let mut is_whole = true;
        for index in 0..length.unwrap_or(u64::MAX) {
            is_whole = self.n_scalars < self.format.max_scalars;
            if !is_whole {
                self.is_cut = true;
                break;
            }
            let part = self.value(of, start.plus(index.wrapping_mul(of.bytes()) as i64), None, depth + 1);
            if length.is_none() && part.text == Missing::Outside.to_string() {
                break;
            }
            parts.push(part);
        }
        sequence(parts, is_whole, brackets)
    }

    /// The members of bases and anonymous records are listed among the record's own, as the source reaches them.
    fn members(&mut self, members: &[Member], start: Location, depth: u32, into: &mut Vec<(String, Shown)>) {
        for member in
            members.iter().filter(|member| !member.name.starts_with("__vptr") && !member.name.starts_with("_vptr"))
        {
            let location = start.plus(member.offset as i64);
            match member.ty.plain() {
                Type::Record { id, .. } if member.is_transparent && depth < MAX_DEPTH => {
                    self.members(self.format.symbols.members(*id), location, depth + 1, into);
                }
                // Behind a pointer there may be a larger object, which keeps that base elsewhere.
                _ if member.name.starts_with(VIRTUAL_BASE) && matches!(start, Location::Memory(_)) => {
                    into.push((member.ty.to_string(), Missing::Opaque(format!("virtual {}", member.ty)).into()));
                }
                _ => {
                    // A base's member that a later one hides keeps its place under another name.
                    if let Some(hidden) = into.iter_mut().find(|part| part.0 == member.name) {
                        hidden.0 = format!("base::{}", member.name);
                    }
                    into.push((member.name.clone(), self.value(&member.ty, location, member.bits, depth + 1)));
                }
            }
        }
    }

    fn value(&mut self, ty: &Type, location: Location, bits: Option<Bits>, depth: u32) -> Shown {
        let is_too_much = depth > MAX_DEPTH || self.n_scalars > self.format.max_scalars + 4096;
        self.is_cut |= is_too_much;
        let shown: Reading<Shown> = match (ty.plain(), ty.scalar()) {
            _ if is_too_much => Ok(Shown { value: Value::Missing, text: "too large to show here".to_owned() }),
            (_, Some(scalar)) => read_scalar(self.machine, location, scalar, bits).map(|bits| self.scalar(ty, bits)),
            (Type::Opaque { name, bytes: 16 }, _) if name.contains("int128") => self.wide_integer(name, location),
            _ if let Some(form) = form_of(self.format.symbols, ty).filter(|_| !self.format.lists_members)
                && let Some(shown) = self.form(&form, location, depth) =>
            {
                return shown;
            }
            (Type::Reference(to), _) => match self.machine.read(location, 8) {
                Ok(address) => return self.value(to, Location::Memory(address), None, depth + 4),
                Err(missing) => Err(missing),
            },
            (Type::Array { of, length }, _) if of.bytes() > 0 => {
                return self.elements(of, *length, location, depth, ['[', ']']);
            }
            (Type::Vector { of, lanes }, _) => {
                return self.elements(&(*of).into(), Some((*lanes).into()), location, depth, ['(', ')']);
            }
            (Type::Record { id, .. }, _) => match self.format.symbols.members(*id) {
                [Member { name, ty: Type::Array { of, length }, .. }] if name == COORDINATES => {
                    return self.elements(of, *length, location, depth, ['(', ')']);
                }
                members => {
                    let mut parts = Vec::new();
                    self.members(members, location, depth, &mut parts);
                    self.n_scalars += usize::from(parts.is_empty());
                    return record(parts);
                }
            },
            _ => Err(Missing::Opaque(ty.to_string())),
        };
        self.n_scalars += 1;
        shown.unwrap_or_else(Shown::from)
    }
}

pub fn show_at(ty: &Type, location: Location, machine: &dyn Machine, format: Format) -> Shown {
    Walker::new(machine, format).value(ty, location, None, 0)
}

pub fn show(expression: &Expression, machine: &dyn Machine, format: Format) -> Shown {
    show_or_cut(expression, machine, format).0
}

/// Also says whether the format's limit left some of the value out.
pub fn show_or_cut(expression: &Expression, machine: &dyn Machine, format: Format) -> (Shown, bool) {
    if let Kind::Tensor(kind) = &expression.kind
        && let Some(list) = kind.show(machine, format)
    {
        return list;
    }
    let shown = match &expression.kind {
        Kind::Lanes(lanes) => {
            let parts = lanes.iter().map(|lane| show(lane, machine, format));
            match expression.ty {
                Type::Vector { .. } => sequence(parts.collect(), true, ['(', ')']),
                _ => record(["x", "y", "z"].into_iter().map(str::to_owned).zip(parts).collect()),
            }
        }
        Kind::Read(place) => {
            let found = at_place(place, machine, &mut |machine, location| {
                let mut walker = Walker::new(machine, format);
                (walker.value(&expression.ty, location, place.bits, 0), walker.is_cut)
            });
            return found.unwrap_or_else(|missing| (missing.into(), false));
        }
        _ => scalar(expression, machine).map_or_else(Shown::from, |bits| format.scalar(&expression.ty, bits)),
    };
    (shown, false)
}
