//! Notices that a block has come back to a state that it was in before, and so will never end.
//! That spares most hangs the wait for their fuel to run out.

use super::warp::{Group, Warp};
use crate::rows::Row;

struct WarpState {
    groups: Vec<Group>,
    rows: Vec<Row>,
    local: Vec<Row>,
    clock: u64,
}

impl WarpState {
    fn of(warp: &Warp) -> Self {
        Self {
            groups: warp.groups.clone(),
            rows: warp.registers.rows.clone(),
            local: warp.local.clone(),
            clock: warp.clock,
        }
    }

    fn is(&self, warp: &Warp) -> bool {
        (self.clock, &self.groups, &self.local) == (warp.clock, &warp.groups, &warp.local)
            && self.rows.iter().rev().eq(warp.registers.rows.iter().rev())
    }
}

/// Brent's method: each state is compared with one that is kept for twice as long as the last.
#[derive(Default)]
pub struct Cycle {
    n_states: u64,
    /// Absent once global memory has changed.
    kept: Option<(Vec<WarpState>, Vec<u8>)>,
}

impl Cycle {
    /// Takes the state after a round in which every warp has had its turn.
    pub fn repeats(&mut self, warps: &[Warp], shared: &[u8], has_changed_global: bool) -> bool {
        self.kept.take_if(|_| has_changed_global);
        if let Some((states, bytes)) = &self.kept
            && states.iter().zip(warps).all(|(state, warp)| state.is(warp))
            && bytes == shared
        {
            return true;
        }
        self.n_states += 1;
        if self.n_states.is_power_of_two() {
            self.kept = Some((warps.iter().map(WarpState::of).collect(), shared.to_vec()));
        }
        false
    }
}
