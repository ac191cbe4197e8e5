//! Gives the observer what a traced block did, after the fact: to check a device's run, and to order any run's threads.

mod flags;
mod phases;
mod setting;
mod walk;

use lanewise_launch::Launch;
use lanewise_plan::Plan;
use lanewise_trace::{Checks, Ending, Fault, FaultKind, Layout, Owner, Run, Trace};
use rayon::prelude::*;

use crate::{BetweenBlocks, HappensBefore, Observed, Observer, Place, Suspects, Tally};
use setting::Setting;
use walk::Replay;

/// Runs the checks that need history over each of a run's traces, and adds what they find to the run.
pub fn replay(plan: &Plan, launch: &Launch, run: &mut Run, checks: Checks) {
    let is_partial = |trace: &Trace| (0..trace.n_threads()).any(|thread| trace.ending(thread) == Ending::NotTraced);
    // With threads missing, any byte or lane might have come from one of them.
    let checks = if run.traces.iter().any(is_partial) { Checks::default() } else { checks };
    run.coverage.traced_blocks = Checks { nan: run.coverage.whole_grid.nan, ..checks };
    if !checks.need_history() {
        return;
    }
    let (mut faults, suspects) = observe(plan, launch, run, checks, None);
    if checks.races && !suspects.is_empty() {
        // A device hands a freed block to any other thread, with no sync that a trace shows.
        let is_heap = |address| run.layout.region_at(address).is_some_and(|region| region.owner == Owner::Heap);
        let (again, _) = observe(plan, launch, run, Checks { races: true, ..Checks::default() }, Some(&suspects));
        let is_race = |fault: &Fault| matches!(fault.kind, FaultKind::Race { address, .. } if !is_heap(address));
        faults.extend(again.into_faults().into_iter().filter(is_race));
    }
    // An engine finds some misuse of barriers and masks by itself, over the whole grid.
    let is_known = |new: &Fault| {
        run.faults.iter().any(|known| match (&known.kind, &new.kind) {
            (FaultKind::DivergentBarrier { .. }, FaultKind::DivergentBarrier { .. }) => true,
            (FaultKind::BadWarpMask { .. }, FaultKind::BadWarpMask { .. }) => {
                Place::of(&known.witness) == Place::of(&new.witness)
            }
            _ => false,
        })
    };
    let found = faults.into_faults().into_iter().filter(|fault| match fault.kind {
        FaultKind::Race { .. } => checks.races,
        FaultKind::BadWarpMask { .. } | FaultKind::DivergentBarrier { .. } => checks.sync && !is_known(fault),
        _ => true,
    });
    let mut all = Tally::default();
    all.extend(found);
    all.extend(run.faults.drain(..));
    run.faults = all.into_faults();
}

/// One walk through all the traces. Also gives the lines where their blocks collide, which a second walk judges.
fn observe(plan: &Plan, launch: &Launch, run: &Run, checks: Checks, suspects: Option<&Suspects>) -> (Tally, Suspects) {
    let observe_one = |trace: &Trace| {
        let mut observer = Observer::new(plan, launch, checks, suspects);
        let setting = Setting::new(plan, launch, &run.layout);
        observer.is_replay = true;
        observer.is_order_guessed = setting.has_flags;
        Replay::new(&setting, trace, &mut observer).check(checks);
        observer.take()
    };
    let mut faults = Tally::default();
    let mut between = BetweenBlocks::in_unknown_order();
    for Observed { faults: found, visits } in run.traces.par_iter().map(observe_one).collect::<Vec<_>>() {
        faults.merge(found);
        between.add(visits, &mut faults);
    }
    between.end_clusters(&mut faults);
    (faults, between.suspects)
}

pub(crate) fn order(plan: &Plan, launch: &Launch, layout: &Layout, trace: &Trace) -> HappensBefore {
    let mut observer = Observer::new(plan, launch, Checks::default(), None);
    observer.is_replay = true;
    Replay::new(&Setting::new(plan, launch, layout), trace, &mut observer).order()
}
