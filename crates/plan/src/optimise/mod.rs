//! Turns a plan into the code that an engine runs for one kind of block.
//!
//! Templates compile under `-G` to calls that pass references, so every value lives in memory. For a block that is
//! not traced, calls are inlined, addresses then stop escaping, cells become registers, and what is left is pruned.
//! A traced block runs the plan as it is, whose library functions were optimised as it was made.
//! Both have every local at the same address, and every effect in the same order.

mod body;
mod condense;
mod count;
mod dead_stores;
mod export;
mod fold;
mod import;
mod inline;
mod likely;
mod promote;
mod propagate;
mod prune;

use std::ops::Range;

use lanewise_launch::Launch;
use lanewise_ptx::op::{Op, StackOp};

use self::body::{Body, Kind};
pub(crate) use self::condense::condense_libraries;
pub use self::count::{Counter, Counters};
use crate::{Action, Bounds, Function, FunctionId, Plan, Site};

/// The name of a routine's one local variable.
pub const FRAME: &str = "$frame";

/// A function up to this size, once optimised, is inlined wherever it is called.
const SMALL_ITEMS: usize = 400;
/// A routine takes in no more calls past this size, since compilers slow down on long functions.
const MAX_ITEMS: usize = 60_000;
/// Each round frees the cells that one more level of references pointed at.
const MAX_ROUNDS: usize = 12;

/// Which probes a block needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Probes {
    pub traces: bool,
    pub counts_hits: bool,
    pub checks_nan: bool,
}

pub struct Runnable {
    /// By function. Absent for one that is only ever inlined.
    routines: Vec<Option<Routine>>,
    pub counters: Counters,
}

/// A function, with those that are inlined in it.
pub struct Routine {
    /// It has no steps, and [`FRAME`] as its only local.
    pub function: Function,
    pub tasks: Vec<Task>,
    /// Every frame is a multiple of [`Plan::frame_alignment`].
    pub frame_bytes: u32,
    /// It uses `alloca`, and nothing is inlined in it.
    pub has_growing_frame: bool,
}

pub struct Task {
    pub work: Work,
    pub position: Position,
    /// For an access that may go anywhere, where its address seems to come from. An engine may look there first.
    pub likely: Option<Bounds>,
}

pub enum Work {
    Action(Action),
    /// These bytes of the frame now belong to a new call, and nothing has written them.
    Renew(Range<u32>),
    /// In place of the arrivals of one straight run.
    Count(Counter),
}

/// Where a task stood in the plan.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    pub site: Site,
    /// The innermost inlined call on a line of the user's.
    pub caller: Option<Site>,
    /// How much of the frame is in use. A callee's frame begins there.
    pub live_bytes: u32,
}

impl Runnable {
    /// For the entry, and for any function that a routine calls.
    pub fn routine(&self, id: FunctionId) -> &Routine {
        self.routines[id.index()].as_ref().expect("whatever is called has a routine")
    }

    pub fn routines(&self) -> impl Iterator<Item = (FunctionId, &Routine)> {
        (0..).map(FunctionId).zip(&self.routines).filter_map(|(id, routine)| Some((id, routine.as_ref()?)))
    }
}

impl Task {
    pub fn action(&self) -> Option<&Action> {
        if let Work::Action(action) = &self.work { Some(action) } else { None }
    }
}

impl Routine {
    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        self.tasks.iter().filter_map(Task::action)
    }
}

impl Plan {
    /// Every local frame begins at a multiple of this.
    pub fn frame_alignment(&self) -> u32 {
        crate::model::frame_alignment(&self.functions)
    }

    pub fn runnable(&self, probes: Probes, launch: &Launch) -> Runnable {
        let alignment = self.frame_alignment();
        let mut counters = Counters::new(self.stops.len());
        let n_calls = count_calls(&self.functions);
        let mut bodies: Vec<Option<Body>> = self.functions.iter().map(|_| None).collect();
        for id in callees_first(&self.functions) {
            let mut body = import::body(&self[id], probes, alignment);
            if !probes.traces {
                let inlinable = |callee: FunctionId| {
                    let body = bodies[callee.index()].as_ref()?;
                    is_worth_inlining(&self[callee], body, n_calls[callee.index()]).then_some(body)
                };
                if !has_growing_frame(&self[id]) {
                    inline::calls(&mut body, &inlinable, &|site| self[site].user_line.is_some());
                }
                simplify(&mut body);
                counters.merge_runs(&mut body);
            }
            bodies[id.index()] = Some(body);
        }
        let mut routines = self.export_reachable(bodies);
        if let Some(entry) = &mut routines[0] {
            likely::mark(self, entry, launch);
        }
        Runnable { routines, counters }
    }

    fn export_reachable(&self, mut bodies: Vec<Option<Body>>) -> Vec<Option<Routine>> {
        let mut routines: Vec<Option<Routine>> = bodies.iter().map(|_| None).collect();
        let ids = (0..self.functions.len() as u32).map(FunctionId);
        let mut pending: Vec<_> = ids.filter(|&id| id.index() == 0 || self[id].is_address_taken).collect();
        while let Some(id) = pending.pop() {
            let Some(body) = bodies[id.index()].take() else { continue };
            let routine = export::routine(body, has_growing_frame(&self[id]));
            pending.extend(routine.actions().filter_map(Action::callee));
            routines[id.index()] = Some(routine);
        }
        routines
    }
}

/// Of a cycle of calls, any function may come first.
fn callees_first(functions: &[Function]) -> Vec<FunctionId> {
    let mut order = Vec::new();
    let mut is_seen = vec![false; functions.len()];
    let mut pending: Vec<_> = (0..functions.len() as u32).map(|id| (FunctionId(id), false)).collect();
    while let Some((id, are_callees_done)) = pending.pop() {
        if are_callees_done {
            order.push(id);
        } else if !std::mem::replace(&mut is_seen[id.index()], true) {
            pending.push((id, true));
            pending.extend(callees(&functions[id.index()]).map(|callee| (callee, false)));
        }
    }
    order
}

fn count_calls(functions: &[Function]) -> Vec<usize> {
    let mut n_calls = vec![0; functions.len()];
    functions.iter().flat_map(callees).for_each(|callee| n_calls[callee.index()] += 1);
    n_calls
}

fn is_worth_inlining(function: &Function, body: &Body, n_calls: usize) -> bool {
    (n_calls == 1 || body.size() < SMALL_ITEMS) && !function.is_recursive && !has_growing_frame(function)
}

fn simplify(body: &mut Body) {
    prune::jumps(body);
    for _ in 0..MAX_ROUNDS {
        let n_items = body.items.len();
        propagate::values(body);
        prune::jumps(body);
        prune::dead_writes(body);
        if body.items.iter().any(|item| matches!(item.kind, Kind::Address { .. })) {
            dead_stores::remove(body);
            prune::dead_writes(body);
        }
        let has_promoted = promote::objects(body);
        // A round that removes little leaves the next even less.
        if !has_promoted && 20 * body.items.len() >= 19 * n_items {
            break;
        }
    }
    prune::unused_names(body);
}

fn callees(function: &Function) -> impl Iterator<Item = FunctionId> {
    function.steps.iter().filter_map(|step| step.action.callee())
}

fn has_growing_frame(function: &Function) -> bool {
    let mut instructions = function.steps.iter().filter_map(|step| step.action.instruction());
    instructions.any(|instruction| matches!(instruction.op(), Op::Stack(StackOp::Allocate)))
}
