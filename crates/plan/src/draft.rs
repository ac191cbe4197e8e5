//! A function while the planner's passes rewrite it, before it is cut into segments.

use std::ops::Range;

use lanewise_ptx::{Instruction, Pc, Register, Type};
use lanewise_symbols::{Line, ScopeId};
use rustc_hash::FxHashMap;

use crate::{Action, Code, Function, Label};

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
    /// False for a library's function.
    pub has_users_lines: bool,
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

    /// How many actions write each register.
    pub fn count_writes(&self) -> Vec<u32> {
        let mut n_writes = vec![0; self.function.registers.len()];
        self.actions().flat_map(Action::writes).for_each(|register| n_writes[register.index()] += 1);
        n_writes
    }

    /// Puts code at the function's very start.
    pub fn prepend(&mut self, code: impl IntoIterator<Item = Instruction>) {
        let pc = self.items.first().map(|item| item.pc).unwrap_or_default();
        self.items.splice(0..0, code.into_iter().map(|instruction| Item::new(pc, Action::Compute(instruction))));
    }

    /// Puts whatever `write` adds before each action.
    pub fn insert_before(&mut self, mut write: impl FnMut(&Action, &mut Code)) {
        for item in std::mem::take(&mut self.items) {
            let mut code = Code::new(&mut self.function);
            item.action().into_iter().for_each(|action| write(action, &mut code));
            self.items.extend(code.actions.into_iter().map(|action| Item::new(item.pc, action)));
            self.items.push(item);
        }
    }
}
