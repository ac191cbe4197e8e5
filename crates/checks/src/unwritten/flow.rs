//! What a step does to the marks of unwritten values, in a form that is quick to follow.

use lanewise_ptx::Register;

/// Up to 64 bits of a call's state. Its parameters come first, then its result, then its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    pub index: u32,
    /// Of the call that the step makes, rather than of its own.
    pub is_callees: bool,
}

/// Some bits of one cell, moved into another.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub to: Cell,
    pub from: Cell,
    pub mask: u64,
    pub rotation: u32,
}

#[derive(Clone, Debug)]
pub enum Rule {
    /// A function begins, and its registers have no values.
    Begin(std::ops::Range<u32>),
    Clean,
    Copy(Vec<Piece>),
    /// The result depends on all of these bits of the sources. The halves of a packed pair stay apart.
    Compute {
        sources: Vec<(Cell, u64)>,
        bits: u64,
        is_paired: bool,
    },
    /// `and`, or else `or`: a known bit of one operand can hide the other's.
    Mask {
        sources: [Cell; 2],
        is_and: bool,
        is_predicate: bool,
    },
    /// By the value that the flow needs.
    Shift {
        source: Cell,
        is_left: bool,
        bits: u64,
    },
    Select {
        choices: [Option<Cell>; 2],
        predicate: Cell,
    },
    Shuffle(Option<Cell>),
    /// The elements that are read into, and those that are written from.
    Access {
        loaded: Vec<Option<Cell>>,
        stored: Vec<Option<Cell>>,
        element_bytes: u32,
        combines: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Flow {
    pub(super) rule: Rule,
    /// They decide where the thread goes or what it touches, so a mark on one is a fault.
    pub(super) decisive: Vec<Cell>,
    pub(super) reads: Vec<Cell>,
    pub(super) writes: Vec<Cell>,
    /// The registers whose values make the rule exact, where the engine has them.
    pub needs: Vec<Register>,
    /// The step is on no line of the user's.
    pub(super) is_librarys: bool,
}

pub fn ones(bits: u32) -> u64 {
    !u64::MAX.unbounded_shl(bits)
}
