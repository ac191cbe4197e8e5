//! Conditions on tensors. One holds in a whole program, and on a tensor if it does for any element.
//!
//! Where the thread that holds an element can decide, the condition is more code in the plan, as any other is.
//! Otherwise every program is recorded, and its table decides.

use std::sync::Arc;

use lanewise_expr::{
    ElementReads, Error as ExpressionError, Expression, Missing, Storage, Target, VariableId, compile, lower_condition,
};
use lanewise_plan::{Action, Code, Probe, Step, instruction};
use lanewise_ptx::{Operand, Register, Type};
use lanewise_symbols::Line;

use crate::scope::Scope;
use crate::subject::Subject;
use crate::subject::tensor::{ENTRY, Tensor};

/// A tensor, or one element of it.
#[derive(Clone)]
struct Part {
    id: VariableId,
    tensor: Arc<Tensor>,
    offset: Option<i64>,
}

impl Part {
    fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.tensor, &other.tensor) && self.offset == other.offset
    }
}

/// What a condition reads of tensors, or `None` if no one thread can decide it.
fn parts<'a>(condition: &'a Expression, scope: &Scope) -> Option<(&'a Expression, Vec<Part>)> {
    let tensor_of = |id: VariableId| scope.locals.get(id.0 as usize)?.storage.tensor.clone();
    let ElementReads { test, tensors, shape } = condition.element_reads(&|id| tensor_of(id).is_some())?;
    let part = |(id, offset)| Some(Part { id, tensor: tensor_of(id)?, offset });
    let parts: Vec<Part> = tensors.into_iter().map(part).collect::<Option<_>>()?;
    let Some(first) = parts.first() else { return shape.is_empty().then_some((test, parts)) };
    let n_elements: u64 = shape.iter().product();
    let is_whole = |part: &Part| part.offset.is_none() && part.tensor.len() == n_elements;
    let layout = &first.tensor.assignments.first()?.values.layout;
    let is_aligned = |part: &Part| part.tensor.assignments.iter().all(|assignment| assignment.values.layout == *layout);
    let is_one = parts.iter().all(|part| part.is(first)) && (first.offset.is_some() || is_whole(first));
    (is_one || parts.iter().all(|part| is_whole(part) && is_aligned(part))).then_some((test, parts))
}

/// Registers that follow a thread's share of a tensor through all its assignments.
struct Mirror {
    part: Part,
    registers: Vec<Register>,
    is_held: Register,
}

#[derive(Default)]
pub struct Mirrors(Vec<Mirror>);

/// Has one element of each tensor, wherever the expression looks for it.
struct AtElement<'a> {
    scalars: &'a dyn Target,
    mirrors: &'a [(VariableId, &'a Mirror)],
    number: usize,
}

impl Target for AtElement<'_> {
    fn storage(&self, id: VariableId, code: &mut Code) -> Result<Storage, Missing> {
        let Some((_, mirror)) = self.mirrors.iter().find(|(mirrored, _)| *mirrored == id) else {
            return self.scalars.storage(id, code);
        };
        let register = mirror.registers[self.number % mirror.registers.len()];
        let Part { tensor, offset, .. } = &mirror.part;
        let cell = (offset.unwrap_or(0), tensor.element.bytes(), register.into(), Some(mirror.is_held));
        Ok(Storage::Cells { cells: vec![cell], rest: None })
    }
}

impl Mirrors {
    /// At the start of a function, for a condition at one of its stops.
    pub fn add(&mut self, condition: &Expression, scope: &Scope, code: &mut Code) {
        for part in parts(&condition.clone().any(), scope).into_iter().flat_map(|(_, parts)| parts) {
            let holdings = part.tensor.assignments.iter().map(|assignment| &assignment.values.registers);
            let widest = holdings.max_by_key(|registers| registers.len());
            let Some(widest) = widest.filter(|_| !self.0.iter().any(|mirror| mirror.part.is(&part))) else { continue };
            let ty = code.type_of(widest[0]);
            let count = if part.offset.is_some() { 1 } else { widest.len() };
            let registers = (0..count).map(|_| code.compute(ty, &format!("mov.{ty}"), [0.into()])).collect();
            let is_held = code.compute(Type::Pred, "mov.pred", [0.into()]);
            self.0.push(Mirror { part, registers, is_held });
        }
    }

    /// After each step.
    pub fn follow(&self, subject: &Subject, step: &Step, code: &mut Code) {
        let Action::Probe(Probe::Log { value, .. }) = step.action else { return };
        let held = subject.tensors().by_register.get(&value).filter(|_| subject.plan[step.site].function == ENTRY);
        let Some((tensor, assignment, number)) = held else { return };
        let holding = &tensor.assignments[*assignment].values;
        let ty = code.type_of(value);
        for mirror in self.0.iter().filter(|mirror| Arc::ptr_eq(&mirror.part.tensor, tensor)) {
            match mirror.part.offset.map(|offset| tensor.holder(holding, offset)) {
                None => {
                    for copy in mirror.registers.iter().skip(*number).step_by(holding.registers.len()) {
                        code.push(instruction!("mov.{ty}", *copy, value));
                    }
                    code.push(instruction!("mov.pred", mirror.is_held, 1));
                }
                Some(Ok((holder, register))) if register == value => {
                    let thread = code.compute(Type::B32, "mov.u32", [Operand::Special("%tid.x".to_owned())]);
                    code.push(instruction!("mov.{ty}", mirror.registers[0], value));
                    code.push(instruction!("setp.eq.u32", mirror.is_held, thread, i64::from(holder.0)));
                }
                Some(_) => {}
            }
        }
    }

    /// The predicate that holds in a thread which has an element for which the condition does.
    pub fn lower(
        &self,
        condition: &Expression,
        scope: &Scope,
        scalars: &dyn Target,
        code: &mut Code,
    ) -> Result<Register, ExpressionError> {
        let condition = condition.clone().any();
        let Some((test, parts)) = parts(&condition, scope) else { return lower_condition(&condition, scalars, code) };
        let mirrored = |part: &Part| Some((part.id, self.0.iter().find(|mirror| mirror.part.is(part))?));
        let mirrors: &Vec<_> = &parts.iter().filter_map(mirrored).collect();
        let mut holds = lower_condition(test, &AtElement { scalars, mirrors, number: 0 }, code)?;
        for number in 1..mirrors.first().map_or(1, |(_, mirror)| mirror.registers.len()) {
            let next = lower_condition(test, &AtElement { scalars, mirrors, number }, code)?;
            holds = code.compute(Type::Pred, "or.pred", [holds.into(), next.into()]);
        }
        Ok(holds)
    }
}

/// Whether a Python condition needs more than one thread has, at some stop of its line.
pub fn needs_traces(subject: &Subject, line: Line, text: &str) -> bool {
    let is_wide = |stop: &lanewise_plan::Stop| {
        let scope = Scope::new(subject, subject.plan[stop.segment].function, stop.frame, stop.pc, Some(line));
        let condition = compile(text, &scope).map(Expression::any);
        condition.is_ok_and(|condition| condition.ty.scalar().is_some() && parts(&condition, &scope).is_none())
    };
    let mut stops = subject.stops_by_line.get(&line).into_iter().flatten();
    subject.program.language.is_python() && stops.any(|&stop| is_wide(&subject.plan[stop]))
}
