//! Writes a program's history down as it goes.

use std::collections::{BTreeMap, BTreeSet};

use lanewise_launch::{BufferUse, History, Launch, ProgramStep, StepWork, StreamRace};

/// Of a longer run, the earliest steps give way, but for the launches that were kept.
const MAX_STEPS: u64 = 20_000;

#[derive(Default)]
pub struct Chronicle {
    steps: BTreeMap<u64, ProgramStep>,
    kept: BTreeSet<u64>,
    n_steps: u64,
    n_launches: u64,
    pub races: Vec<StreamRace>,
    pub misses_steps: bool,
    pub n_unchecked: u64,
}

/// Each allocation that a launch can reach, with what it changed there. `after` gives the bytes that it left at an address.
pub fn uses_of<'a>(launch: &Launch, after: impl Fn(u64) -> Option<&'a [u8]>) -> Vec<BufferUse> {
    let used = |allocation: &lanewise_launch::Allocation| {
        let written = after(allocation.address).and_then(|after| {
            let pairs = || allocation.bytes.iter().zip(after);
            let first = pairs().position(|(before, after)| before != after)?;
            let last = pairs().rposition(|(before, after)| before != after)?;
            Some([first, last + 1].map(|offset| allocation.address + offset as u64))
        });
        let reached = BufferUse::of(allocation.address, allocation.bytes.len() as u64);
        BufferUse { name: Some(allocation.name.clone()), written, has_gaps: true, ..reached }
    };
    launch.allocations.iter().map(used).collect()
}

impl Chronicle {
    pub(crate) fn add(&mut self, work: StepWork, stream: Option<u32>, uses: Option<Vec<BufferUse>>) -> &ProgramStep {
        self.n_steps += 1;
        if let Some(oldest) = self.n_steps.checked_sub(MAX_STEPS).filter(|oldest| !self.kept.contains(oldest)) {
            self.steps.remove(&oldest);
        }
        self.steps.entry(self.n_steps).or_insert(ProgramStep { number: self.n_steps, work, stream, uses })
    }

    /// Gives its step's number.
    pub(crate) fn add_launch(&mut self, kernel: &str, launch: u64) -> u64 {
        self.n_launches += 1;
        self.add(StepWork::Launch { kernel: kernel.to_owned(), launch, n_earlier: self.n_launches - 1 }, None, None)
            .number
    }

    pub(crate) fn step_of(&self, name: &str, number: u64) -> Option<u64> {
        let is_meant = |work: &StepWork| matches!(work, StepWork::Launch { kernel, launch, .. } if kernel == name && *launch == number);
        self.steps.values().rfind(|step| is_meant(&step.work)).map(|step| step.number)
    }

    /// For a launch that never ran.
    pub(crate) fn withdraw(&mut self, step: u64) {
        self.steps.remove(&step);
        self.n_launches -= 1;
        self.n_steps -= u64::from(step == self.n_steps);
    }

    pub(crate) fn describe(
        &mut self,
        step: u64,
        stream: Option<u32>,
        uses: Option<Vec<BufferUse>>,
    ) -> Option<ProgramStep> {
        let step = self.steps.get_mut(&step)?;
        step.stream = stream;
        step.uses = uses.or(step.uses.take());
        Some(step.clone())
    }

    pub(crate) fn keep(&mut self, step: u64, launch: &Launch) {
        self.kept.insert(step);
        if let Some(step) = self.steps.get_mut(&step) {
            step.uses.get_or_insert_with(|| uses_of(launch, |_| None));
        }
    }

    pub fn history(&self, command: Vec<String>) -> History {
        let steps = self.steps.values().cloned().collect();
        History {
            command,
            steps,
            races: self.races.clone(),
            sees_all: !self.misses_steps,
            n_unchecked: self.n_unchecked,
        }
    }
}
