//! Has the device itself copy each launch that was not chosen onto the board, where the budget allows. The program does
//! not wait for that, and nobody reads the copy unless the launch never ends.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use lanewise_launch::Launch;

use super::allocations::Allocations;
use super::board::{Board, Mark};
use super::device::{Device, Offer};
use super::history::History;
use super::loaded::Loaded;
use crate::budget::Budget;
use crate::copy::gather::{Extent, Memory, extent_at, words};
use crate::ledger::choose::Want;
use crate::shared::Shared;
use crate::watch::{Spare, TOO_DEAR};
use crate::wire::Wire;

/// What it costs the program to mark a launch, and to begin each copy.
const MARK_TIME: Duration = Duration::from_micros(6);
const COPY_TIME: Duration = Duration::from_micros(8);
/// The wait for an answer, until it has been measured.
const USUAL_WAIT: Duration = Duration::from_micros(20);
/// Until a kernel's first launch has shown the speed, which takes a copy that is not tiny.
const USUAL_BYTES_PER_SECOND: f64 = 10e9;
const MIN_TIMED_BYTES: u64 = 256 << 10;
const PINNED_BYTES_PER_SECOND: f64 = 2e9;
/// The driver queues about a thousand launches before it makes a program wait.
const MAX_QUEUED: usize = 4096;

pub enum Saved {
    Nothing,
    Whole(Box<Spare>),
    OnBoard(Box<Shadow>),
}

pub struct Shadow {
    offer: Offer,
    loaded: Arc<Loaded>,
    allocations: Arc<Allocations>,
    /// Where on the board each allocation is, by its address.
    starts: BTreeMap<u64, u64>,
}

/// What a kernel's last whole copy showed.
#[derive(Default)]
struct Habit {
    /// The allocations that it reached through pointers in memory. A shadow is made before any of those can be read.
    further: Vec<u64>,
    bytes_per_second: Option<f64>,
}

pub struct Shadows {
    pub board: Board,
    budget: Budget,
    /// The program's recent wait for an answer.
    wait: Duration,
    /// By the ledger's index.
    habits: HashMap<usize, Habit>,
    /// By lane, oldest first.
    queued: HashMap<u64, VecDeque<(Mark, Saved)>>,
    blamed: Vec<Mark>,
}

fn pointers(offer: &Offer) -> impl Iterator<Item = u64> {
    offer.configuration.arguments.iter().flat_map(|bytes| words(bytes))
}

impl Shadows {
    pub fn new() -> Result<Self> {
        Ok(Self {
            board: Board::new()?,
            budget: Budget::default(),
            wait: USUAL_WAIT,
            habits: HashMap::new(),
            queued: HashMap::new(),
            blamed: Vec::new(),
        })
    }

    /// From a whole copy, for which the stream had settled.
    pub fn learn(&mut self, mark: Mark, offer: &Offer, launch: &Launch, device: &Device) {
        let direct: BTreeSet<u64> = pointers(offer).filter_map(|pointer| Some(device.find(pointer)?.address)).collect();
        let further = launch
            .allocations
            .iter()
            .map(|allocation| allocation.address)
            .filter(|address| !direct.contains(address))
            .collect();
        let timed = device.timings.iter().filter(|(bytes, _)| *bytes >= MIN_TIMED_BYTES);
        let bytes: u64 = timed.clone().map(|(bytes, _)| bytes).sum();
        let time: Duration = timed.map(|&(_, time)| time.saturating_sub(COPY_TIME).max(time / 2)).sum();
        let bytes_per_second = (bytes > 0).then(|| bytes as f64 / time.as_secs_f64());
        self.habits.insert(mark.kernel(), Habit { further, bytes_per_second });
        if let Some(queue) = offer.stream.and_then(|stream| self.queued.get_mut(&Board::lane_of(stream))) {
            queue.clear();
        }
    }

    pub fn remember(&mut self, stream: Option<u64>, mark: Mark, saved: Saved) {
        let Some(stream) = stream else { return };
        let queue = self.queued.entry(Board::lane_of(stream)).or_default();
        let now = self.board.mark(stream);
        let n_ended =
            queue.iter().position(|(queued, _)| queued.is_of(now)).map_or(0, |at| at + usize::from(!now.is_running()));
        queue.drain(..n_ended.max(queue.len().saturating_sub(MAX_QUEUED)));
        queue.push_back((mark, saved));
    }

    /// Says whether the kernel's launches are still worth the time that it takes to offer them.
    pub fn save(
        &mut self,
        wire: &mut Wire,
        mark: Mark,
        kernel_time: Duration,
        offer: Offer,
        loaded: Arc<Loaded>,
        allocations: &Arc<Allocations>,
    ) -> Result<bool> {
        let Some(stream) = offer.stream.filter(|_| !loaded.reads_textures) else { return Ok(false) };
        // One long wait, as for a chosen launch, moves it only a little.
        self.wait = (self.wait * 31 + offer.last_wait.min(self.wait * 2)) / 32;
        let offering = self.wait + MARK_TIME;
        let habit = self.habits.entry(mark.kernel()).or_default();
        let reached =
            pointers(&offer).chain(habit.further.iter().copied()).filter_map(|pointer| extent_at(allocations, pointer));
        let sizes: BTreeMap<u64, u64> =
            reached.chain(loaded.variables.values().copied()).map(|extent| (extent.address, extent.bytes)).collect();
        let bytes: u64 = sizes.values().sum();
        let transfer = Duration::from_secs_f64(bytes as f64 / habit.bytes_per_second.unwrap_or(USUAL_BYTES_PER_SECOND));
        let cost = offering + COPY_TIME * sizes.len() as u32 + transfer;
        let setup = Duration::from_secs_f64(self.board.bytes_to_pin(stream, bytes) as f64 / PINNED_BYTES_PER_SECOND);
        let slot = self.budget.affords(cost, setup, kernel_time).then(|| self.board.take_slot(stream, bytes, mark));
        let Some(slot) = slot.flatten() else {
            return Ok(self.budget.affords(offering, Duration::ZERO, kernel_time));
        };
        let mut order = vec![slot.start, slot.end - slot.start, sizes.len() as u64];
        let mut starts = BTreeMap::new();
        sizes.into_iter().fold(slot.start, |start, (address, bytes)| {
            order.extend([address, bytes]);
            starts.insert(address, start);
            start + bytes
        });
        wire.order("shadow", &order)?;
        let shadow = Shadow { offer, loaded, allocations: allocations.clone(), starts };
        self.remember(Some(stream), mark, Saved::OnBoard(shadow.into()));
        Ok(true)
    }

    /// Says whether any launch was running.
    pub fn blame_running(&mut self, shared: &Shared, event: &str, history: &History) -> bool {
        for (lane, mark) in self.board.running() {
            if !self.blamed.contains(&mark) {
                self.blamed.push(mark);
                let want = Want::Watch { is_for_good: true };
                let ticket = shared.ledger().ticket_of(mark.kernel(), mark.number(), want);
                shared.blame(ticket, ticket.number, event, self.recover(lane, mark, shared, history));
            }
        }
        !self.blamed.is_empty()
    }

    fn recover(&mut self, lane: u64, mark: Mark, shared: &Shared, history: &History) -> Result<Spare> {
        let mut queued = self.queued.remove(&lane).into_iter().flatten();
        let shadow = match queued.find(|(queued, _)| queued.is_of(mark)).map(|(_, saved)| saved) {
            Some(Saved::Whole(spare)) => return Ok(*spare),
            Some(Saved::OnBoard(shadow)) if mark.has_copy() => shadow,
            _ => bail!(TOO_DEAR),
        };
        let Shadow { offer, loaded, .. } = &*shadow;
        let mut launch = loaded.copy(offer, &mut OnBoard { board: &self.board, shadow: &shadow }, shared)?;
        ensure!(self.board.mark(lane) == mark, "it ended while lanewise was reading its copy");
        history.add_to(&mut launch, offer.context);
        loaded
            .check_pointers(&launch, history.has_heap, shared.host)
            .map_err(|_| anyhow!("it follows a pointer that lanewise cannot place"))?;
        Ok(Spare { kernel: loaded.kernel.clone(), launch })
    }
}

struct OnBoard<'a> {
    board: &'a Board,
    shadow: &'a Shadow,
}

impl Memory for OnBoard<'_> {
    fn find(&self, pointer: u64) -> Option<Extent> {
        extent_at(&self.shadow.allocations, pointer)
    }

    fn read(&mut self, extent: Extent) -> Result<Vec<u8>> {
        let start = self.shadow.starts.get(&extent.address);
        self.board.read(*start.context("it reaches memory that its kernel's earlier launches did not")?, extent.bytes)
    }
}
