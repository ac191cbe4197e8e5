//! Counts the arrivals of a straight run once, and shares the count out afterwards.

use super::body::{Body, Item, Kind};
use crate::{Action, Probe};

/// The first are the plan's stops, and each of the rest stands for a run of earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter(pub u32);

#[derive(Clone, Debug, Default)]
pub struct Counters {
    n_stops: usize,
    runs: Vec<Vec<Counter>>,
}

/// Whether a thread that has come to an item is sure to get to the next, and can come there no other way.
fn runs_on(item: &Item) -> bool {
    match item.action() {
        Some(Action::Compute(instruction)) => instruction.op().is_pure() || instruction.parameter_parts().is_some(),
        Some(Action::Probe(probe)) => *probe != Probe::Fuel,
        Some(_) => false,
        None => true,
    }
}

impl Counters {
    pub(super) fn new(n_stops: usize) -> Self {
        Self { n_stops, runs: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.n_stops + self.runs.len()
    }

    /// From a total for each counter, the total for each stop. With no totals it gives none.
    pub fn by_stop<T: Copy + std::ops::AddAssign>(&self, mut totals: Vec<T>) -> Vec<T> {
        while totals.len() > self.n_stops {
            let run = &self.runs[totals.len() - 1 - self.n_stops];
            let total = totals.pop().expect("there are more totals than stops");
            run.iter().for_each(|counter| totals[counter.0 as usize] += total);
        }
        totals
    }

    pub(super) fn merge_runs(&mut self, body: &mut Body) {
        // The index of the present run's count among the items, and all that it stands for.
        let mut open: Option<(usize, Vec<Counter>)> = None;
        for item in std::mem::take(&mut body.items) {
            match (&item.kind, &mut open) {
                (&Kind::Count(counter), Some((_, run))) => {
                    run.push(counter);
                    continue;
                }
                (&Kind::Count(counter), None) => open = Some((body.items.len(), vec![counter])),
                _ if runs_on(&item) => {}
                // A body ends with a jump or a return, so every run is closed.
                _ => {
                    if let Some((index, run)) = open.take().filter(|(_, run)| run.len() > 1) {
                        body.items[index].kind = Kind::Count(Counter(self.count() as u32));
                        self.runs.push(run);
                    }
                }
            }
            body.items.push(item);
        }
    }
}
