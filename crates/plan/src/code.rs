//! Writes new code into a function: for the planner's own rewrites, and for conditions.

use lanewise_ptx::{Guard, Instruction, Operand, Register, Type};

use crate::{Action, Function, Plan, Probe, Site, Step};

/// An instruction from its spelling, which may be a format string, and anything that converts to operands.
#[macro_export]
macro_rules! instruction {
    ($spelling:literal $(, $operand:expr)* $(,)?) => {
        lanewise_ptx::Instruction::new(&format!($spelling), [$(lanewise_ptx::Operand::from($operand.clone())),*])
    };
}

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
        let (value, readable) =
            (self.register(if bytes == 8 { Type::B64 } else { Type::B32 }), self.register(Type::Pred));
        self.actions.push(Action::Probe(Probe::Peek { value, readable, address, bytes }));
        (value, readable)
    }

    /// A condition's faults then name this site, and not that of the step which it follows.
    pub fn belong_to(&mut self, site: Site) {
        self.site = Some(site);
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
