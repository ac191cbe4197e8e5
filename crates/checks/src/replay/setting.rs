//! What the walks through a run's traces share, and work out only once.

use std::cell::OnceCell;

use lanewise_launch::Launch;
use lanewise_plan::{AccessKind, Action, Event, Plan, Probe, Site, Slot};
use lanewise_ptx::op::Fence;
use lanewise_ptx::{Op, Operand};
use lanewise_trace::{Layout, Owner};

use crate::{Flow, Manner};

/// What is worked out once for each step.
#[derive(Clone)]
pub struct Prepared {
    pub flow: Option<Flow>,
    /// For a function's first step, the flow that begins it; for a call, the one after it.
    pub edge: Option<Flow>,
    pub manner: Option<Manner>,
    /// Where the value of a note or the operand of an `mbarrier` is logged, and where the outcome of a wait is.
    pub operand: Option<Slot>,
    pub outcome: Option<Slot>,
}

pub struct Setting<'a> {
    pub plan: &'a Plan,
    pub launch: &'a Launch,
    pub layout: &'a Layout,
    /// Whether any step can make an atomic or volatile access order two threads.
    pub has_flags: bool,
    /// The same, or an `mbarrier`.
    pub can_release: bool,
    /// For each allocation, once it has been touched.
    is_read_only: Vec<OnceCell<bool>>,
    prepared: Vec<OnceCell<Prepared>>,
}

impl<'a> Setting<'a> {
    pub fn new(plan: &'a Plan, launch: &'a Launch, layout: &'a Layout) -> Self {
        let mut has_flags = false;
        let mut has_mbarriers = false;
        let mut is_copying = false;
        for step in plan.functions.iter().flat_map(|function| &function.steps) {
            match &step.action {
                Action::Probe(Probe::Note(note)) => is_copying = matches!(note.event, Event::Begin(_)),
                Action::Sync(sync) => {
                    has_flags |= !is_copying && matches!(sync.instruction.op(), Op::Fence(Fence::Memory(..)))
                }
                Action::Access(access) if access.kind == AccessKind::Barrier => has_mbarriers = true,
                Action::Access(access) => has_flags |= Manner::of(access).releases,
                _ => {}
            }
        }
        let prepared = vec![OnceCell::new(); plan.sites.len()];
        let is_read_only = vec![OnceCell::new(); launch.allocations.len()];
        Self { plan, launch, layout, has_flags, can_release: has_flags || has_mbarriers, is_read_only, prepared }
    }

    /// Whether no step can write to an allocation, so that nothing races there.
    pub fn is_read_only(&self, allocation: u32) -> bool {
        *self.is_read_only[allocation as usize].get_or_init(|| {
            let owner = Owner::Allocation(allocation);
            let mut steps = self.plan.functions.iter().flat_map(|function| &function.steps);
            !steps.any(
                |step| matches!(&step.action, Action::Access(access) if owner.may_be_written_by(access, self.launch)),
            )
        })
    }

    pub fn prepared(&self, site: Site) -> &Prepared {
        self.prepared[site.index()].get_or_init(|| {
            let info = self.plan[site];
            let action = &self.plan.step(site).action;
            let function = &self.plan[info.function];
            let (operand, outcome) = match action {
                Action::Probe(Probe::Note(note)) => (note.value, None),
                Action::Access(access) if access.kind == AccessKind::Barrier => {
                    (access.mbarrier_operand().and_then(Operand::register), access.instruction.operands[0].register())
                }
                _ => (None, None),
            };
            Prepared {
                flow: Flow::before(function, action, info.user_line.is_none()),
                edge: match action {
                    Action::Call(call) => Some(Flow::after(function, call)),
                    _ => (info.step == 0).then(|| Flow::begin(function)),
                },
                manner: if let Action::Access(access) = action { Some(Manner::of(access)) } else { None },
                operand: operand.and_then(|register| self.plan.logged_at(site, register)),
                outcome: outcome.and_then(|register| self.plan.logged_at(site, register)),
            }
        })
    }
}
