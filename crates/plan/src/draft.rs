//! A function while the planner's passes rewrite it, before it is cut into segments.

use std::ops::Range;

use lanewise_ptx::{Pc, Register, Type};
use lanewise_symbols::{Line, ScopeId};
use rustc_hash::FxHashMap;

use crate::{Action, Function, Label};

pub enum Kind {
    Action(Action),
    /// The instruction at this item's `pc` begins here, though its own steps may have moved or gone.
    Mark,
    Arrival {
        line: Line,
        frame: ScopeId,
    },
}

pub struct Item {
    pub pc: Pc,
    pub kind: Kind,
}

impl Item {
    pub fn new(pc: Pc, action: Action) -> Self {
        Self { pc, kind: Kind::Action(action) }
    }

    pub fn action(&self) -> Option<&Action> {
        match &self.kind {
            Kind::Action(action) => Some(action),
            _ => None,
        }
    }

    pub fn label(&self) -> Option<Label> {
        match self.kind {
            Kind::Action(Action::Label(label)) => Some(label),
            _ => None,
        }
    }
}

/// What the debug information names in one function.
#[derive(Default)]
pub struct Described {
    pub registers: Vec<String>,
    /// For each local frame or parameter, the bytes of each variable in it.
    pub objects: FxHashMap<String, Vec<Range<i64>>>,
}

pub struct Draft {
    /// Has no steps yet.
    pub function: Function,
    pub items: Vec<Item>,
    pub described: Described,
    /// Whether it has line information. Functions of the math library have none.
    pub has_lines: bool,
    /// For each register that always holds one address in a local variable, that variable and the bytes of the
    /// object in it.
    pub frame_objects: FxHashMap<Register, (String, Range<i64>)>,
}

impl Draft {
    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        self.items.iter().filter_map(Item::action)
    }

    pub fn register(&mut self, ty: Type) -> Register {
        self.function.new_register(ty)
    }

    pub fn label(&mut self) -> Label {
        self.function.new_label()
    }
}
