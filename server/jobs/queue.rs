//! Turns at one device. People take turns, so a hundred jobs of one person delay another's by at most one.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::watch;

#[derive(Default)]
struct State {
    free_slots: usize,
    /// Tickets and their owners, in order of arrival.
    waiting: Vec<(u64, i64)>,
    /// When each owner last got a slot.
    last_served: HashMap<i64, u64>,
    running: usize,
    clock: u64,
}

#[derive(Clone)]
pub struct Queue(Arc<watch::Sender<State>>);

/// A place in the queue, and then a slot. Dropping it gives up either.
pub struct Turn {
    queue: Queue,
    ticket: u64,
}

impl State {
    /// Everyone's first ticket goes before anyone's second, and in each round whoever was served longest ago.
    fn order(&self) -> Vec<u64> {
        let mut rounds: HashMap<i64, usize> = HashMap::new();
        let keyed = self.waiting.iter().map(|&(ticket, owner)| {
            let round = rounds.entry(owner).and_modify(|round| *round += 1).or_default();
            (*round, self.last_served.get(&owner).copied(), ticket)
        });
        let mut keyed: Vec<_> = keyed.collect();
        keyed.sort_unstable();
        keyed.into_iter().map(|(.., ticket)| ticket).collect()
    }

    fn take(&mut self, ticket: u64) -> Option<i64> {
        Some(self.waiting.remove(self.waiting.iter().position(|&(other, _)| other == ticket)?).1)
    }

    fn serve(&mut self) {
        while self.free_slots > 0
            && let Some(owner) = self.order().first().and_then(|&ticket| self.take(ticket))
        {
            (self.free_slots, self.running, self.clock) = (self.free_slots - 1, self.running + 1, self.clock + 1);
            self.last_served.insert(owner, self.clock);
        }
    }
}

impl Queue {
    pub fn new(slots: usize) -> Self {
        Self(Arc::new(watch::Sender::new(State { free_slots: slots.max(1), ..State::default() })))
    }

    /// How many jobs are running or waiting.
    pub fn load(&self) -> usize {
        let state = self.0.borrow();
        state.running + state.waiting.len()
    }

    pub fn join(&self, owner: i64) -> Turn {
        let mut ticket = 0;
        self.0.send_modify(|state| {
            state.clock += 1;
            ticket = state.clock;
            state.waiting.push((ticket, owner));
            state.serve();
        });
        Turn { queue: self.clone(), ticket }
    }
}

impl Turn {
    /// How many jobs go first, or `None` once it has a slot.
    fn position(&self) -> Option<usize> {
        let state = self.queue.0.borrow();
        state.order().iter().position(|&ticket| ticket == self.ticket).map(|place| place + state.running)
    }

    pub async fn wait(&self, on_move: impl Fn(usize)) {
        let mut changes = self.queue.0.subscribe();
        while let Some(position) = self.position() {
            on_move(position);
            changes.changed().await.expect("this turn keeps the sender alive");
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.queue.0.send_modify(|state| {
            if state.take(self.ticket).is_none() {
                (state.free_slots, state.running) = (state.free_slots + 1, state.running - 1);
                state.serve();
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newcomer_passes_a_long_backlog() {
        let queue = Queue::new(1);
        let mut turns = Vec::from([1, 1, 1, 2, 2, 3].map(|owner| queue.join(owner)));
        let positions = |turns: &[Turn]| turns.iter().map(Turn::position).collect::<Vec<_>>();
        assert_eq!(positions(&turns), [None, Some(3), Some(5), Some(1), Some(4), Some(2)]);
        turns.remove(0);
        assert_eq!(positions(&turns), [Some(2), Some(4), None, Some(3), Some(1)]);
        turns.pop();
        assert_eq!(positions(&turns), [Some(1), Some(3), None, Some(2)]);
        turns.clear();
        assert_eq!((queue.load(), queue.join(1).position()), (0, None));
    }
}
