//! Notices that all that steers a block has come back to a state that it was in before, so that it will never end.

use super::warp::{Group, Warp};
use crate::code::Code;
use crate::rows::{Row, lanes_where};

#[derive(Default)]
struct WarpState {
    groups: Vec<Group>,
    rows: Vec<Row>,
    local: Vec<Row>,
    clock: u64,
}

/// The registers and the local memory that steer a warp.
fn steering<'a>(warp: &'a Warp, code: &Code) -> (&'a [Row], &'a [Row]) {
    let rows = &warp.registers.rows[code.fixed_rows() as usize..];
    (&rows[..code.steering_rows.unwrap_or(rows.len())], if code.is_steered_by_memory { &warp.local } else { &[] })
}

impl WarpState {
    fn of(warp: &Warp, code: &Code) -> Self {
        let (rows, local) = steering(warp, code);
        Self { groups: warp.groups.clone(), rows: rows.to_vec(), local: local.to_vec(), clock: warp.clock }
    }

    fn is(&self, warp: &Warp, code: &Code) -> bool {
        self.clock == warp.clock && self.groups == warp.groups && (&*self.rows, &*self.local) == steering(warp, code)
    }
}

/// Ends a group's turn where it began, so that a cycle of any length shows as the same state after each round.
#[derive(Default)]
pub struct Lap {
    pub is_watched: bool,
    start: WarpState,
    /// The row that differed on the last pass, which is likely to again.
    differing: usize,
}

impl Lap {
    pub fn begin(&mut self, watched: Option<&Warp>, code: &Code) {
        self.is_watched = watched.is_some_and(|warp| warp.has_yielded);
        if let Some(warp) = watched.filter(|_| self.is_watched) {
            self.start = WarpState::of(warp, code);
        }
    }

    pub fn is_complete(&mut self, warp: &Warp, code: &Code, lanes: u32, pc: u32) -> bool {
        let (rows, local) = steering(warp, code);
        let now = |index: usize| rows.get(index).or_else(|| local.get(index - rows.len()));
        let before =
            |index: usize| self.start.rows.get(index).or_else(|| self.start.local.get(index.checked_sub(rows.len())?));
        let differs = |&index: &usize| match now(index).zip(before(index)) {
            Some((now, before)) => lanes & lanes_where(|lane| now[lane] != before[lane]) != 0,
            None => false,
        };
        if let Some(index) = [self.differing].into_iter().chain(0..rows.len() + local.len()).find(differs) {
            self.differing = index;
            return false;
        }
        self.start.groups.iter().any(|group| (group.pc, group.lanes) == (pc, lanes))
    }
}

/// Brent's method: each state is compared with one that is kept for twice as long as the last.
#[derive(Default)]
pub struct Cycle {
    n_states: u64,
    /// Absent once global memory that matters has changed.
    kept: Option<(Vec<WarpState>, Vec<u8>)>,
}

impl Cycle {
    /// Takes the state after a round in which every warp has had its turn.
    pub fn repeats(&mut self, code: &Code, warps: &[Warp], shared: &[u8], has_changed_global: bool) -> bool {
        let shared = if code.is_steered_by_memory { shared } else { &[] };
        self.kept.take_if(|_| has_changed_global && code.is_steered_by_memory);
        if let Some((states, bytes)) = &self.kept
            && states.iter().zip(warps).all(|(state, warp)| state.is(warp, code))
            && bytes == shared
        {
            return true;
        }
        self.n_states += 1;
        if self.n_states.is_power_of_two() {
            self.kept = Some((warps.iter().map(|warp| WarpState::of(warp, code)).collect(), shared.to_vec()));
        }
        false
    }
}
