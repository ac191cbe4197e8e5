//! Writes new code into a function: for the planner's own rewrites, and for conditions.

use lanewise_ptx::{Guard, Instruction, Operand, Register, Type};

use crate::{Action, Demand, Event, Function, Note, Plan, Probe, Queue, Site, Step};

/// An instruction from its spelling, which may be a format string, and anything that converts to operands.
#[macro_export]
macro_rules! instruction {
    ($spelling:literal $(, $operand:expr)* $(,)?) => {
        lanewise_ptx::Instruction::new(&format!($spelling), [$(lanewise_ptx::Operand::from($operand.clone())),*])
    };
}

/// Puts the result of an instruction in a new register of the named type, and gives that register.
macro_rules! value {
    ($code:expr, $ty:ident, $spelling:literal $(, $operand:expr)* $(,)?) => {{
        let sources = [$(lanewise_ptx::Operand::from($operand.clone())),*];
        $code.compute(lanewise_ptx::Type::$ty, &format!($spelling), sources)
    }};
}
pub(crate) use value;

pub struct Code<'a> {
    function: &'a mut Function,
    pub(crate) actions: Vec<Action>,
    site: Option<Site>,
}

impl<'a> Code<'a> {
    pub(crate) fn new(function: &'a mut Function) -> Self {
        Self { function, actions: Vec::new(), site: None }
    }

    pub fn register(&mut self, ty: Type) -> Register {
        self.function.new_register(ty)
    }

    pub(crate) fn add_home(&mut self, home: crate::Home) {
        self.function.homes.push(home);
    }

    pub fn type_of(&self, register: Register) -> Type {
        self.function.registers[register.index()]
    }

    pub fn push(&mut self, instruction: Instruction) {
        self.actions.push(Action::Compute(instruction));
    }

    /// What `write` adds runs only where the predicate is true.
    pub fn only_if<T>(&mut self, predicate: Register, write: impl FnOnce(&mut Self) -> T) -> T {
        let after = self.function.new_label();
        self.actions.push(Action::Jump { guard: Some(Guard { predicate, negated: true }), target: after });
        let result = write(self);
        self.actions.push(Action::Label(after));
        result
    }

    /// What `write` adds runs again for as long as the predicate that it gives is true.
    pub(crate) fn repeat(&mut self, write: impl FnOnce(&mut Self) -> Register) {
        let top = self.function.new_label();
        self.actions.push(Action::Label(top));
        let predicate = write(self);
        self.actions.push(Action::Jump { guard: Some(Guard { predicate, negated: false }), target: top });
    }

    /// Puts the result of an instruction in a new register.
    pub fn compute(&mut self, ty: Type, spelling: &str, sources: impl IntoIterator<Item = Operand>) -> Register {
        let result = self.register(ty);
        self.push(Instruction::new(spelling, std::iter::once(result.into()).chain(sources)));
        result
    }

    /// The value, and the predicate that says whether it could be read.
    pub fn peek(&mut self, address: Register, bytes: u32) -> (Register, Register) {
        let value = self.register(if bytes == 8 { Type::B64 } else { Type::B32 });
        let readable = self.register(Type::Pred);
        self.actions.push(Action::Probe(Probe::Peek { value, readable, address, bytes }));
        (value, readable)
    }

    /// A condition's faults then name this site, and not that of the step which it follows.
    pub fn belong_to(&mut self, site: Site) {
        self.site = Some(site);
    }

    /// The 32 bits of a special register.
    pub(crate) fn special(&mut self, name: &str) -> Register {
        self.compute(Type::B32, "mov.u32", [Operand::Special(name.to_owned())])
    }

    pub(crate) fn require(&mut self, holds: Register, demand: Demand, value: Register) {
        self.actions.push(Action::Probe(Probe::Require { holds, demand, value }));
    }

    pub(crate) fn note(&mut self, event: Event, value: Option<Register>) {
        self.actions.push(Action::Probe(Probe::Note(Note { event, value })));
    }

    /// The accesses that `write` adds are in flight until a wait covers them.
    pub(crate) fn in_flight<T>(&mut self, queue: Queue, write: impl FnOnce(&mut Self) -> T) -> T {
        self.note(Event::Begin(queue), None);
        let result = write(self);
        self.note(Event::End, None);
        result
    }

    /// What `write` adds runs once for each number from zero up to `count`, which is at least one.
    pub(crate) fn count_to(&mut self, count: Register, write: impl FnOnce(&mut Self, Register)) {
        let index = value!(self, B32, "mov.b32", 0);
        self.repeat(|code| {
            write(code, index);
            code.push(instruction!("add.u32", index, index, 1));
            value!(code, Pred, "setp.lt.u32", index, count)
        });
    }

    pub fn test(&mut self, holds: Register) {
        self.actions.push(Action::Probe(Probe::Test { holds }));
    }
}

impl Plan {
    /// This plan with a condition: whatever `write` adds after each step of each function.
    pub fn with_condition<E>(
        &self,
        mut write: impl FnMut(&Function, &Step, &mut Code) -> Result<(), E>,
    ) -> Result<Self, E> {
        let mut plan = self.clone();
        for (function, original) in plan.functions.iter_mut().zip(&self.functions) {
            function.steps.clear();
            for step in &original.steps {
                let mut code = Code::new(function);
                write(original, step, &mut code)?;
                let site = code.site.unwrap_or(step.site);
                let added = code.actions;
                function.steps.push(step.clone());
                function.steps.extend(added.into_iter().map(|action| Step { site, action }));
            }
        }
        Ok(plan)
    }
}
