//! The operands of instructions.

use serde::{Deserialize, Serialize};

use crate::op::Special;

/// An index into its function's registers. Prints as `%v` and the index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Register(pub u32);

impl Register {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guard {
    pub predicate: Register,
    pub negated: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Base {
    Register(Register),
    Symbol(String),
    Absolute,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operand {
    Register(Register),
    /// `!p`
    Not(Register),
    /// A special register, spelt whole: `%tid.x`.
    Special(String),
    Int(i64),
    /// The bits of a `0f…` literal.
    F32(u32),
    /// The bits of a `0d…` or decimal literal, which an instruction on `f32` rounds.
    F64(u64),
    /// A variable, function or label, and a byte offset from it.
    Symbol(String, i64),
    /// `[base+offset]`
    Address(Base, i64),
    /// `{a, b}`
    Vector(Vec<Operand>),
    /// `(a, b)`, in a call.
    List(Vec<Operand>),
    /// `[a, b]`, in a texture instruction.
    Bracketed(Vec<Operand>),
    /// `a|p`
    Pair(Box<Operand>, Box<Operand>),
    /// `_`
    Sink,
}

impl Operand {
    pub fn register(&self) -> Option<Register> {
        match self {
            Self::Register(register) => Some(*register),
            _ => None,
        }
    }

    /// `None` also for a special register that lanewise does not know.
    pub fn special(&self) -> Option<Special> {
        match self {
            Self::Special(name) => Special::from_name(name),
            _ => None,
        }
    }

    /// The members of a vector, or else the operand alone.
    pub fn elements(&self) -> &[Operand] {
        match self {
            Self::Vector(elements) => elements,
            single => std::slice::from_ref(single),
        }
    }

    /// Visits every operand that holds no other.
    pub fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Operand)) {
        match self {
            Self::Vector(items) | Self::List(items) | Self::Bracketed(items) => {
                items.iter().for_each(|item| item.visit(visit));
            }
            Self::Pair(first, second) => {
                first.visit(visit);
                second.visit(visit);
            }
            leaf => visit(leaf),
        }
    }

    pub fn visit_mut(&mut self, visit: &mut impl FnMut(&mut Operand)) {
        match self {
            Self::Vector(items) | Self::List(items) | Self::Bracketed(items) => {
                items.iter_mut().for_each(|item| item.visit_mut(visit));
            }
            Self::Pair(first, second) => {
                first.visit_mut(visit);
                second.visit_mut(visit);
            }
            leaf => visit(leaf),
        }
    }

    pub fn registers(&self) -> Vec<Register> {
        let mut found = Vec::new();
        self.visit(&mut |leaf| {
            if let Self::Register(register) | Self::Not(register) | Self::Address(Base::Register(register), _) = leaf {
                found.push(*register);
            }
        });
        found
    }

    /// The variable, function or label that this operand names.
    pub fn symbol(&self) -> Option<&str> {
        match self {
            Self::Symbol(name, _) | Self::Address(Base::Symbol(name), _) => Some(name),
            _ => None,
        }
    }
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl From<i64> for Operand {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}
