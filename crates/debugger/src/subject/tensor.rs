//! Triton's tensors: which thread holds which element, after each assignment.

use std::sync::{Arc, OnceLock};

use lanewise_expr::{Missing, Reading};
use lanewise_plan::{Action, FunctionId, Home, Probe};
use lanewise_program::description::{Assigned, Layout, Spread};
use lanewise_ptx::Register;
use lanewise_symbols::{Location, ScopeId, Type, Variable};
use lanewise_trace::{ThreadId, Witness};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::subject::Subject;
use crate::subject::named::Named;

/// Triton inlines every call.
pub const ENTRY: FunctionId = FunctionId(0);
/// Triton's own limit.
const MAX_ELEMENTS: u64 = 1 << 20;

#[derive(Debug)]
pub struct Holding {
    pub registers: Vec<Register>,
    pub layout: Layout,
    /// For each element, the first thread that has it and its register there.
    holders: OnceLock<Vec<Option<(ThreadId, Register)>>>,
}

#[derive(Debug)]
pub struct Assignment {
    pub values: Holding,
    pub mask: Option<Holding>,
}

#[derive(Debug)]
pub struct Tensor {
    name: String,
    frame: ScopeId,
    pub element: Type,
    shape: Vec<u64>,
    pub assignments: Vec<Assignment>,
}

#[derive(Default)]
pub struct Tensors {
    /// By the name of the first register of its first assignment.
    by_name: FxHashMap<String, Arc<Tensor>>,
    /// With the assignment's index and the register's.
    pub by_register: FxHashMap<Register, (Arc<Tensor>, usize, usize)>,
}

fn first_name(assignments: &[Assigned]) -> Option<&String> {
    assignments.first()?.values.registers.first()
}

impl Tensor {
    fn new(variable: &Variable, frame: ScopeId, all: &[Assigned], homes: &FxHashMap<&str, Register>) -> Option<Self> {
        let holding = |Spread { registers, layout }: &Spread| {
            let registers: Vec<Register> =
                registers.iter().map(|name| homes.get(&**name).copied()).collect::<Option<_>>()?;
            let is_sound = !registers.is_empty() && layout.threads.len() <= 10;
            is_sound.then(|| Holding { registers, layout: layout.clone(), holders: OnceLock::new() })
        };
        let assignment = |Assigned { values, mask }: &Assigned| {
            let mask = if let Some(mask) = mask { Some(holding(mask)?) } else { None };
            Some(Assignment { values: holding(values)?, mask })
        };
        let (element, lengths) = variable.ty.dimensions();
        let tensor = Self {
            name: variable.name.clone(),
            frame,
            element: element.clone(),
            shape: lengths.into_iter().collect::<Option<_>>()?,
            assignments: all.iter().map(assignment).collect::<Option<_>>()?,
        };
        (element.scalar().is_some() && tensor.len() <= MAX_ELEMENTS).then_some(tensor)
    }

    pub fn len(&self) -> u64 {
        self.shape.iter().copied().fold(1, u64::saturating_mul)
    }

    pub fn holder(&self, holding: &Holding, offset: i64) -> Reading<(ThreadId, Register)> {
        let holders = holding.holders.get_or_init(|| {
            let mut holders = vec![None; self.len() as usize];
            for thread in 0..1 << holding.layout.threads.len() {
                for (number, &register) in (0..).zip(&holding.registers) {
                    if let Some(holder) = holders.get_mut(holding.layout.element(thread, number) as usize) {
                        holder.get_or_insert((ThreadId(thread), register));
                    }
                }
            }
            holders
        });
        let index = u64::try_from(offset).map_err(|_| Missing::Outside)? / self.element.bytes();
        holders.get(index as usize).ok_or(Missing::Outside)?.ok_or(Missing::Removed)
    }

    /// `acc[5, 7]`
    fn element_name(&self, mut index: u64) -> String {
        let mut coordinates = Vec::new();
        for length in self.shape.iter().rev() {
            coordinates.insert(0, (index % length).to_string());
            index /= length;
        }
        format!("{}[{}]", self.name, coordinates.join(", "))
    }
}

impl Subject {
    pub fn tensors(&self) -> &Tensors {
        self.tensors.get_or_init(|| {
            let homes = self.plan.entry().homes.iter().filter_map(|home| match home {
                Home::Register { name, register } => Some((name.as_str(), *register)),
                _ => None,
            });
            let homes = homes.collect();
            let mut tensors = Tensors::default();
            for (frame, scope) in (0..).map(ScopeId).zip(&self.symbols.scopes) {
                for variable in &scope.variables {
                    let Some((_, Location::Tensor(all))) = variable.locations.first() else { continue };
                    let Some(tensor) = Tensor::new(variable, frame, all, &homes).map(Arc::new) else { continue };
                    for (index, assignment) in tensor.assignments.iter().enumerate() {
                        let registers = assignment.values.registers.iter().enumerate();
                        let places = registers.map(|(number, &register)| (register, (tensor.clone(), index, number)));
                        tensors.by_register.extend(places);
                    }
                    tensors.by_name.extend(first_name(all).map(|name| (name.clone(), tensor)));
                }
            }
            tensors
        })
    }

    pub fn tensor(&self, assignments: &[Assigned]) -> Option<Arc<Tensor>> {
        self.tensors().by_name.get(first_name(assignments)?).cloned()
    }

    /// What one thread's register holds of the user's variables, and how many bytes that is.
    pub fn held_in(&self, thread: ThreadId, function: FunctionId, register: Register) -> Option<(Named, u64)> {
        let held = self.tensors().by_register.get(&register).filter(|_| function == ENTRY);
        let Some((tensor, assignment, number)) = held else { return self.variable_in(function, register).cloned() };
        let index = tensor.assignments[*assignment].values.layout.element(thread.0, *number as u32);
        let named = Named::whole(tensor.element_name(index.into()), tensor.element.clone(), Some(tensor.frame));
        Some((named, tensor.element.bytes()))
    }

    /// The variable or element that a step's result goes into, where it gets there without leaving the thread.
    pub fn made_by(&self, witness: Witness) -> Option<String> {
        let info = self.plan[witness.site];
        let mut steps = self.plan[info.function].steps[info.step as usize..].iter().map(|step| &step.action);
        let mut carriers: FxHashSet<Register> = match steps.next()? {
            Action::Probe(Probe::Nan { result, .. }) => result.operand.registers().into_iter().collect(),
            other => other.writes().into_iter().take(1).collect(),
        };
        for action in steps.take_while(|action| !matches!(action, Action::Probe(Probe::Arrive(_)))) {
            if matches!(action, Action::Compute(_) | Action::Call(_))
                && action.reads().iter().any(|register| carriers.contains(register))
            {
                let written = action.writes();
                if let Some((named, _)) =
                    written.iter().find_map(|&register| self.held_in(ThreadId(witness.thread), info.function, register))
                {
                    return Some(named.name);
                }
                carriers.extend(written);
            }
        }
        None
    }
}
