//! Holds a plan that was made elsewhere to what the debugger takes for granted: every number names something.

use lanewise_ptx::Register;
use lanewise_symbols::{Line, Symbols};

use crate::{Access, Action, Bounds, Call, Callee, Function, Home, Plan, Probe, Segment, Site, Slot, StopId};

/// `wmma`'s widest rows, and more than any vector.
const MAX_ACCESS_BYTES: u32 = 128;

#[derive(Debug, thiserror::Error)]
#[error("the plan's {0} do not fit its program")]
pub struct MalformedPlan(&'static str);

impl Plan {
    /// Only for a plan with no condition. `n_files` is how many its program has.
    pub fn check(&self, symbols: &Symbols, n_files: usize) -> Result<(), MalformedPlan> {
        let require = |what, holds: bool| holds.then_some(()).ok_or(MalformedPlan(what));
        let is_line = |line: Line| (line.file.0 as usize) < n_files;
        let mut sites = (0..).map(Site).zip(&self.sites);
        require(
            "sites",
            sites.all(|(site, info)| {
                let step = self
                    .functions
                    .get(info.function.index())
                    .and_then(|function| function.steps.get(info.step as usize));
                let segment = self.segments.get(info.segment.index());
                // A label stands between two segments.
                let is_label = step.is_some_and(|step| matches!(step.action, Action::Label(_)));
                step.is_some_and(|step| step.site == site)
                    && segment.is_some_and(|segment| {
                        segment.function == info.function && (is_label || segment.steps.contains(&info.step))
                    })
                    && info.user_line.is_none_or(is_line)
            }),
        )?;
        require("segments", self.segments.iter().all(|segment| self.has_parts_of(segment)))?;
        require(
            "slots",
            self.slots.iter().all(|slot| slot.segment.index() < self.segments.len() && self.has_site(slot.site)),
        )?;
        require(
            "stops",
            (0..).map(StopId).zip(&self.stops).all(|(id, stop)| {
                self.segments.get(stop.segment.index()).is_some_and(|segment| segment.stop == Some(id))
                    && (stop.frame.0 as usize) < symbols.scopes.len()
                    && is_line(stop.line)
            }),
        )?;
        let n_steps: usize = self.functions.iter().map(|function| function.steps.len()).sum();
        require(
            "functions",
            !self.functions.is_empty()
                && n_steps == self.sites.len()
                && self.functions.iter().all(|function| self.has_all_that_is_named_in(function)),
        )
    }

    pub fn has_site(&self, site: Site) -> bool {
        site.index() < self.sites.len()
    }

    fn has_parts_of(&self, Segment { function, steps, slots, stop, .. }: &Segment) -> bool {
        self.functions.get(function.index()).is_some_and(|found| steps.end as usize <= found.steps.len())
            && !steps.is_empty()
            && slots.end as usize <= self.slots.len()
            && stop.is_none_or(|stop| stop.index() < self.stops.len())
    }

    fn has_all_that_is_named_in(&self, function: &Function) -> bool {
        let has_register = |register: &Register| register.index() < function.registers.len();
        let has_slot = |slot: &Slot| slot.index() < self.slots.len();
        let is_home = |home: &Home| match home {
            Home::Register { register, .. } | Home::Memory { address: register, .. } => has_register(register),
            Home::Promoted { register, bytes, offset, .. } => {
                has_register(register) && (1..=8).contains(bytes) && i32::try_from(*offset).is_ok()
            }
        };
        let is_sound = |action: &Action| match action {
            Action::Access(Access { bounds: Bounds::Lent { start, bytes }, .. })
                if !has_register(start) || !has_register(bytes) =>
            {
                false
            }
            Action::Access(Access { bytes, address, read, written, .. }) => {
                (1..=MAX_ACCESS_BYTES).contains(bytes) && read.iter().chain(written).chain([address]).all(has_slot)
            }
            Action::Sync(sync) => sync.logged.iter().all(|(_, slot)| has_slot(slot)),
            Action::Call(Call { callee: Callee::Function(id), .. }) => id.index() < self.functions.len(),
            Action::Probe(Probe::Log { slot, .. }) => has_slot(slot),
            Action::Probe(Probe::Arrive(stop)) => stop.index() < self.stops.len(),
            _ => true,
        };
        let mut actions = function.steps.iter().map(|step| &step.action);
        function.homes.iter().all(is_home)
            && actions.all(|action| is_sound(action) && action.reads().iter().chain(&action.writes()).all(has_register))
    }
}
