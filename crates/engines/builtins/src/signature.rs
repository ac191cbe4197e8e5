//! Reads the part of the Itanium mangling that clang gives OpenCL's builtins. It holds no return type.

use crate::{Scalar, Value};

/// Deeper than any builtin's parameter.
const MAX_DEPTH: u32 = 8;

/// Numbered as in clang's nvptx target, where a private pointer is a generic one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressSpace {
    Generic = 0,
    Global = 1,
    Local = 3,
    Constant = 4,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Parameter {
    Value(Value),
    Void,
    /// An enum or an opaque type: `memory_order`, `ocl_image2d_ro`.
    Named(String),
    /// Without `const`, `volatile` and `_Atomic`.
    Pointer(AddressSpace, Box<Parameter>),
}

impl Parameter {
    pub fn value(&self) -> Option<Value> {
        if let Self::Value(value) = self { Some(*value) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub name: String,
    pub parameters: Vec<Parameter>,
}

impl Signature {
    pub fn demangle(mangled: &str) -> Option<Self> {
        let mut reader = Reader { rest: mangled.strip_prefix("_Z")?, seen: Vec::new() };
        let name = reader.name()?.to_owned();
        let mut parameters = Vec::new();
        while !reader.rest.is_empty() {
            parameters.push(reader.qualified(0)?.1);
        }
        parameters.retain(|parameter| *parameter != Parameter::Void);
        Some(Self { name, parameters })
    }
}

type Qualified = (AddressSpace, Parameter);

struct Reader<'a> {
    rest: &'a str,
    /// What `S_`, `S0_` and so on stand for.
    seen: Vec<Qualified>,
}

impl<'a> Reader<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn number(&mut self) -> Option<usize> {
        let (digits, rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        self.rest = rest;
        digits.parse().ok()
    }

    fn name(&mut self) -> Option<&'a str> {
        let length = self.number()?;
        let (name, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(name)
    }

    fn scalar(&mut self) -> Option<Scalar> {
        const CODES: [&str; 11] = ["c", "h", "s", "t", "i", "j", "l", "m", "Dh", "f", "d"];
        CODES.iter().position(|code| self.eat(code)).map(|index| Scalar::ALL[index])
    }

    fn qualified(&mut self, depth: u32) -> Option<Qualified> {
        let depth = Some(depth + 1).filter(|&depth| depth <= MAX_DEPTH)?;
        let plain = |parameter| (AddressSpace::Generic, parameter);
        if let Some(scalar) = self.scalar() {
            return Some(plain(Parameter::Value(scalar.into())));
        } else if self.eat("v") {
            return Some(plain(Parameter::Void));
        } else if self.eat("S") {
            let (number, rest) = self.rest.split_once('_')?;
            self.rest = rest;
            let index = if number.is_empty() { 0 } else { usize::from(u8::from_str_radix(number, 36).ok()?) + 1 };
            return self.seen.get(index).cloned();
        }
        let found = if self.eat("Dv") {
            let width = u8::try_from(self.number()?).ok().filter(|width| (2..=16).contains(width))?;
            self.eat("_").then_some(())?;
            plain(Parameter::Value(Value { scalar: self.scalar()?, width }))
        } else if self.eat("P") {
            // The private and generic spaces are spelt as nothing, yet the type that they qualify has a number too.
            let is_bare = !self.rest.starts_with(['V', 'K']) && !self.rest.starts_with("U3AS");
            let (space, to) = self.qualified(depth)?;
            self.seen.extend(is_bare.then(|| (space, to.clone())));
            plain(Parameter::Pointer(space, Box::new(to)))
        } else if self.eat("U7_Atomic") {
            self.qualified(depth)?
        } else if self.rest.starts_with(['U', 'V', 'K']) {
            let spaces = [AddressSpace::Generic, AddressSpace::Global, AddressSpace::Local, AddressSpace::Constant];
            let space = spaces.into_iter().find(|&space| self.eat(&format!("U3AS{}", space as u8)));
            if !(self.eat("V") | self.eat("K") | space.is_some()) {
                return None;
            }
            (space.unwrap_or(AddressSpace::Generic), self.qualified(depth)?.1)
        } else {
            plain(Parameter::Named(self.name()?.to_owned()))
        };
        self.seen.push(found.clone());
        Some(found)
    }
}
