//! What stands in for DWARF in a kernel that was written in Python. The package in `python/` writes it as JSON.
//!
//! The column of each `.loc` in the PTX is the number of a point, and its file is the program's, counted from 1.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    /// One for each of the entry's PTX parameters.
    pub parameters: Vec<Parameter>,
    /// The kernel first, and each caller before its calls.
    pub frames: Vec<Frame>,
    pub variables: Vec<Variable>,
    pub points: Vec<Point>,
    pub shared_arrays: Vec<SharedArray>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Type {
    /// As Python spells it: `float32[64, 32]`.
    pub name: String,
    pub form: Form,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// By NumPy's name for it.
    Scalar(String),
    Pointer(Box<Type>),
    Array {
        of: Box<Type>,
        shape: Vec<u64>,
    },
    Record {
        bytes: u64,
        members: Vec<Member>,
    },
    Opaque,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub offset: u64,
    #[serde(rename = "type")]
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: Type,
    pub default: Option<u64>,
}

/// A function of the PTX, or one inlined call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    pub name: String,
    pub file: u32,
    pub line: u32,
    pub caller: Option<Caller>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    pub frame: u32,
    pub line: u32,
}

/// A name is a different variable for each type that it takes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub frame: u32,
    #[serde(rename = "type")]
    pub ty: Type,
    pub is_parameter: bool,
    pub home: Home,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Home {
    /// Consecutive parts, each a register and how many bytes it holds.
    Registers(Vec<(String, u64)>),
    /// One for each assignment. The value is the one that was made last.
    Tensor(Vec<Assigned>),
}

/// Where one assignment leaves a tensor. Each register is written there alone, and by every thread.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assigned {
    pub values: Spread,
    /// For a masked load, true where it read memory.
    pub mask: Option<Spread>,
}

/// A tensor's elements, spread over the registers of a block's threads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spread {
    pub registers: Vec<String>,
    pub layout: Layout,
}

/// Each bit that is set in a register's number, or a thread's, flips these bits of the element's row-major index.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    pub registers: Vec<u32>,
    pub threads: Vec<u32>,
}

impl Layout {
    pub fn element(&self, thread: u32, register: u32) -> u32 {
        let flips = |bases: &[u32], number: u32| {
            let set = bases.iter().take(32).enumerate().filter(|(bit, _)| number >> bit & 1 == 1);
            set.fold(0, |index, (_, base)| index ^ base)
        };
        flips(&self.threads, thread) ^ flips(&self.registers, register)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Point {
    pub frame: u32,
    /// Whether a statement begins here.
    pub is_stop: bool,
    /// Those that their names mean here.
    pub variables: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedArray {
    pub symbol: String,
    pub name: String,
    #[serde(rename = "type")]
    pub ty: Type,
    pub frame: u32,
}
