//! Turns at something scarce. People take turns, and someone with nothing running does not wait for a long job.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

#[derive(Clone, Copy)]
pub struct Room {
    pub slots: usize,
    /// The most that one account may hold.
    pub slots_each: usize,
    /// More slots, each for an account that has nothing running and has waited for `patience`.
    pub spare_slots: usize,
    pub patience: Duration,
}

#[derive(Clone, Copy)]
struct Ticket {
    number: u64,
    account: i64,
    is_overdue: bool,
}

struct State {
    room: Room,
    /// In order of arrival.
    waiting: Vec<Ticket>,
    running: Vec<Ticket>,
    /// When each account last got a slot.
    last_served: HashMap<i64, u64>,
    clock: u64,
}

#[derive(Clone)]
pub struct Queue(Arc<watch::Sender<State>>);

/// A place in the queue, and then a slot. Dropping it gives up either.
pub struct Turn {
    queue: Queue,
    number: u64,
}

impl State {
    fn slots_of(&self, account: i64) -> usize {
        self.running.iter().filter(|ticket| ticket.account == account).count()
    }

    /// Everyone's first job goes before anyone's second, and in each round whoever was served longest ago.
    fn order(&self) -> Vec<Ticket> {
        let mut rounds: HashMap<i64, usize> = HashMap::new();
        let keyed = self.waiting.iter().map(|&ticket| {
            let round = rounds.entry(ticket.account).or_insert_with(|| self.slots_of(ticket.account));
            *round += 1;
            ((*round, self.last_served.get(&ticket.account).copied()), ticket)
        });
        let mut keyed: Vec<_> = keyed.collect();
        keyed.sort_by_key(|&(key, _)| key);
        keyed.into_iter().map(|(_, ticket)| ticket).collect()
    }

    fn may_start(&self, ticket: &Ticket) -> bool {
        let Room { slots, slots_each, spare_slots, .. } = self.room;
        match self.slots_of(ticket.account) {
            0 if ticket.is_overdue => self.running.len() < slots + spare_slots,
            held => self.running.len() < slots && held < slots_each,
        }
    }

    fn serve(&mut self) {
        while let Some(next) = self.order().into_iter().find(|ticket| self.may_start(ticket)) {
            self.waiting.retain(|ticket| ticket.number != next.number);
            self.running.push(next);
            self.clock += 1;
            self.last_served.insert(next.account, self.clock);
        }
    }
}

impl Queue {
    pub fn new(room: Room) -> Self {
        let state = State { room, waiting: Vec::new(), running: Vec::new(), last_served: HashMap::new(), clock: 0 };
        Self(Arc::new(watch::Sender::new(state)))
    }

    /// How many jobs are running or waiting.
    pub fn load(&self) -> usize {
        let state = self.0.borrow();
        state.running.len() + state.waiting.len()
    }

    pub fn join(&self, account: i64) -> Turn {
        let mut number = 0;
        self.change(|state| {
            state.clock += 1;
            number = state.clock;
            state.waiting.push(Ticket { number, account, is_overdue: false });
        });
        Turn { queue: self.clone(), number }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        self.0.send_modify(|state| {
            change(state);
            state.serve();
        });
    }
}

impl Turn {
    /// How many jobs go first, or `None` once it has a slot.
    fn position(&self) -> Option<usize> {
        let state = self.queue.0.borrow();
        state.order().iter().position(|ticket| ticket.number == self.number).map(|place| place + state.running.len())
    }

    fn run_out_of_patience(&self) {
        self.queue.change(|state| {
            if let Some(ticket) = state.waiting.iter_mut().find(|ticket| ticket.number == self.number) {
                ticket.is_overdue = true;
            }
        });
    }

    pub async fn wait(&self, on_move: impl Fn(usize)) {
        let patience = self.queue.0.borrow().room.patience;
        if tokio::time::timeout(patience, self.follow(&on_move)).await.is_err() {
            self.run_out_of_patience();
            self.follow(&on_move).await;
        }
    }

    async fn follow(&self, on_move: &impl Fn(usize)) {
        let mut changes = self.queue.0.subscribe();
        while let Some(position) = self.position() {
            on_move(position);
            changes.changed().await.expect("this turn keeps the sender alive");
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.queue.change(|state| {
            state.waiting.retain(|ticket| ticket.number != self.number);
            state.running.retain(|ticket| ticket.number != self.number);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE_SLOT: Room = Room { slots: 1, slots_each: 1, spare_slots: 1, patience: Duration::ZERO };

    fn positions(turns: &[Turn]) -> Vec<Option<usize>> {
        turns.iter().map(Turn::position).collect()
    }

    #[test]
    fn a_newcomer_passes_a_long_backlog() {
        let queue = Queue::new(ONE_SLOT);
        let mut turns = Vec::from([1, 1, 1, 2, 2, 3].map(|account| queue.join(account)));
        assert_eq!(positions(&turns), [None, Some(4), Some(5), Some(1), Some(3), Some(2)]);
        turns.remove(0);
        assert_eq!(positions(&turns), [Some(2), Some(3), None, Some(4), Some(1)]);
        turns.clear();
        assert_eq!((queue.load(), queue.join(1).position()), (0, None));
    }

    #[test]
    fn a_spare_slot_is_only_for_someone_with_nothing_running() {
        let queue = Queue::new(ONE_SLOT);
        let turns = [1, 1, 2, 3].map(|account| queue.join(account));
        turns.iter().for_each(Turn::run_out_of_patience);
        assert_eq!(positions(&turns), [None, Some(3), None, Some(2)]);
    }

    #[test]
    fn one_account_leaves_slots_free_for_the_others() {
        let queue = Queue::new(Room { slots: 3, slots_each: 2, ..ONE_SLOT });
        assert_eq!(positions(&[1, 1, 1, 2].map(|account| queue.join(account))), [None, None, Some(3), None]);
    }
}
