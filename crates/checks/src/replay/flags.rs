//! Puts a block's atomic and volatile accesses back in the order that they had. A trace has no times, but it has the
//! value that each access found, and an access can only have come while memory held that value.
//! Where the values allow several orders, this picks one and says that it is a guess.

use std::collections::BTreeMap;

use lanewise_launch::Launch;
use lanewise_plan::{self as plan, AccessKind, Action, Plan, REFUSED};
use lanewise_trace::{Layout, Trace};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Manner;

/// One thread's atomic or volatile access.
#[derive(Clone, Copy)]
pub struct FlagAccess {
    pub address: u64,
    effect: Effect,
}

#[derive(Clone, Copy)]
enum Effect {
    /// A load, or an atomic that changes nothing.
    Reads {
        found: u64,
    },
    Updates {
        found: u64,
        left: u64,
    },
    Stores {
        left: Option<u64>,
    },
    /// An `mbarrier` logs no value, so its phases are told by counting.
    Arrives,
    Waits,
}

impl FlagAccess {
    /// `None` for a plain access, and for one that its guard refused.
    pub fn of(trace: &Trace, thread: u32, pass: u32, access: &plan::Access, manner: Manner) -> Option<Self> {
        let address = trace.value(thread, access.address, pass).filter(|address| address & REFUSED == 0)?;
        let first =
            |slots: &[plan::Slot]| Some(trace.value(thread, *slots.first()?, pass)? & mask(access.element_bytes()));
        let effect = match (first(&access.read), first(&access.written)) {
            _ if manner.touch.is_plain() => return None,
            _ if access.kind == AccessKind::Barrier && manner.acquires => Effect::Waits,
            _ if access.kind == AccessKind::Barrier && manner.releases => Effect::Arrives,
            (Some(found), Some(left)) if found != left => Effect::Updates { found, left },
            (Some(found), left) if left.is_some() || !manner.touch.writes() => Effect::Reads { found },
            (_, left) => Effect::Stores { left },
        };
        Some(Self { address, effect })
    }
}

fn mask(bytes: u32) -> u64 {
    !u64::MAX.unbounded_shl(8 * bytes)
}

/// A thread whose access may now take effect.
#[derive(Clone, Copy)]
pub struct Turn {
    pub thread: u32,
    /// Whether it surely came after the writes to its address that have had their turn.
    pub is_certain: bool,
}

#[derive(Default)]
struct Flag {
    bytes: u32,
    value: Option<u64>,
    /// All that the block's atomic and volatile writes ever leave in it.
    written_values: FxHashSet<u64>,
    is_order_guessed: bool,
    /// The threads that wait for it to hold each value.
    readers: FxHashMap<u64, Vec<u32>>,
    updaters: FxHashMap<u64, Vec<(u32, u64)>>,
    storers: Vec<(u32, Option<u64>)>,
    /// For an `mbarrier`: each thread's arrivals so far and in all, and the phases that each has waited out.
    arrivals: FxHashMap<u32, (u32, u32)>,
    phases_seen: FxHashMap<u32, u32>,
    waiters: Vec<u32>,
}

impl Flag {
    /// A phase is taken to need one arrival from each thread that still has any to make.
    fn complete_phases(&self) -> u32 {
        let unfinished = self.arrivals.values().filter(|(so_far, in_all)| so_far < in_all);
        unfinished.map(|&(so_far, _)| so_far).min().unwrap_or(u32::MAX)
    }
}

#[derive(Default)]
pub struct Flags {
    flags: BTreeMap<u64, Flag>,
    /// The addresses that some thread waits at.
    awaited: FxHashSet<u64>,
    /// For each thread, the `mbarrier` that its latest access waited on.
    spinning: FxHashMap<u32, u64>,
    turns: Vec<Turn>,
}

impl Flags {
    pub fn of(plan: &Plan, launch: &Launch, layout: &Layout, trace: &Trace) -> Self {
        let mut flags = BTreeMap::<u64, Flag>::new();
        for step in plan.functions.iter().flat_map(|function| &function.steps) {
            let Action::Access(access) = &step.action else { continue };
            let manner = Manner::of(access);
            for thread in (0..trace.n_threads()).filter(|_| !manner.touch.is_plain()) {
                let n_passes = trace.path(thread).positions(plan[step.site].segment).len() as u32;
                for made in (0..n_passes).filter_map(|pass| FlagAccess::of(trace, thread, pass, access, manner)) {
                    let flag = flags.entry(made.address).or_default();
                    flag.bytes = access.element_bytes().min(8);
                    match made.effect {
                        Effect::Updates { left, .. } | Effect::Stores { left: Some(left) } => {
                            flag.written_values.insert(left);
                        }
                        Effect::Arrives => flag.arrivals.entry(thread).or_default().1 += 1,
                        Effect::Reads { .. } | Effect::Stores { left: None } | Effect::Waits => {}
                    }
                }
            }
        }
        for (&address, flag) in &mut flags {
            let at_launch = layout.region_at(address).and_then(|region| {
                let start = (address - region.addresses.start) as usize;
                region.bytes_before(launch)?.get(start..start + flag.bytes as usize)
            });
            flag.value = at_launch.map(|bytes| bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)));
        }
        Self { flags, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.flags.is_empty()
    }

    /// A plain store of up to eight bytes, which may be what gives a flag its first value.
    pub fn overwrite(&mut self, address: u64, bytes: u32, value: Option<u64>) {
        let end = address.saturating_add(bytes.into());
        for (&start, flag) in self.flags.range_mut(address.saturating_sub(7)..end) {
            let flag_end = start + u64::from(flag.bytes);
            if address <= start && flag_end <= end {
                flag.value = value.map(|value| value.unbounded_shr(8 * (start - address) as u32) & mask(flag.bytes));
            } else if address < flag_end {
                flag.value = None;
            }
        }
    }

    /// The thread then waits for its turn.
    pub fn offer(&mut self, thread: u32, FlagAccess { address, effect }: FlagAccess) {
        let is_retry = self.spinning.remove(&thread) == Some(address);
        let flag = self.flags.entry(address).or_default();
        match effect {
            // The launch, a plain store or another block left that value, so there is nothing to wait for or to learn.
            Effect::Reads { found } if !flag.written_values.contains(&found) => {
                return self.turns.push(Turn { thread, is_certain: false });
            }
            Effect::Updates { found, left } if !flag.written_values.contains(&found) => {
                flag.value = Some(left);
                return self.turns.push(Turn { thread, is_certain: false });
            }
            Effect::Arrives => {
                flag.arrivals.entry(thread).or_default().0 += 1;
                return self.turns.push(Turn { thread, is_certain: true });
            }
            // A trace does not say which try succeeded, so the first stands for them all.
            Effect::Waits => {
                self.spinning.insert(thread, address);
                if is_retry {
                    return self.turns.push(Turn { thread, is_certain: false });
                }
                flag.waiters.push(thread);
            }
            Effect::Reads { found } => flag.readers.entry(found).or_default().push(thread),
            Effect::Updates { found, left } => flag.updaters.entry(found).or_default().push((thread, left)),
            Effect::Stores { left } => flag.storers.push((thread, left)),
        }
        self.awaited.insert(address);
    }

    /// The thread has synchronised in some other way, so its next wait is a new one.
    pub fn interrupt(&mut self, thread: u32) {
        self.spinning.remove(&thread);
    }

    /// For when every thread waits: the accesses that come next, in order. Empty when none has been offered.
    /// Reads go before the writes that would take their value away.
    pub fn take_turns(&mut self) -> Vec<Turn> {
        for choose in [Flag::read, Flag::update, Flag::store, Flag::end_phase, Flag::give_up] {
            if !self.turns.is_empty() {
                break;
            }
            self.awaited.retain(|address| {
                let flag = self.flags.get_mut(address).expect("an offer has made it");
                choose(flag, &mut self.turns);
                flag.is_awaited()
            });
        }
        std::mem::take(&mut self.turns)
    }
}

/// Each gives turns to some of the threads that wait at the flag.
impl Flag {
    fn is_awaited(&self) -> bool {
        !(self.readers.is_empty() && self.updaters.is_empty() && self.storers.is_empty() && self.waiters.is_empty())
    }

    fn read(&mut self, turns: &mut Vec<Turn>) {
        let readers = self.value.and_then(|value| self.readers.remove(&value)).unwrap_or_default();
        turns.extend(readers.into_iter().map(|thread| Turn { thread, is_certain: !self.is_order_guessed }));
    }

    /// Goes along the chain of values for as long as it stays in one warp, whose lanes update a flag together.
    fn update(&mut self, turns: &mut Vec<Turn>) {
        let mut warp = None;
        while let Some(value) = self.value.filter(|value| !self.readers.contains_key(value))
            && let Some(candidates) = self.updaters.get_mut(&value)
            && let Some(&(thread, left)) = candidates.last()
            && *warp.get_or_insert(thread / 32) == thread / 32
        {
            candidates.pop();
            if candidates.is_empty() {
                self.updaters.remove(&value);
            } else {
                self.is_order_guessed = true;
            }
            self.value = Some(left);
            turns.push(Turn { thread, is_certain: !self.is_order_guessed });
        }
    }

    fn store(&mut self, turns: &mut Vec<Turn>) {
        let Some((thread, left)) = self.storers.pop() else { return };
        self.is_order_guessed |= !self.storers.is_empty();
        self.value = left;
        turns.push(Turn { thread, is_certain: !self.is_order_guessed });
    }

    fn end_phase(&mut self, turns: &mut Vec<Turn>) {
        let complete = self.complete_phases();
        self.waiters.retain(|&thread| {
            let seen = self.phases_seen.entry(thread).or_default();
            let is_over = *seen < complete;
            *seen += u32::from(is_over);
            turns.extend(is_over.then_some(Turn { thread, is_certain: true }));
            !is_over
        });
    }

    /// What they wait for will never come, so an earlier choice was wrong or another block took part.
    fn give_up(&mut self, turns: &mut Vec<Turn>) {
        self.is_order_guessed |= !self.updaters.is_empty();
        let readers = self.readers.drain().flat_map(|(_, threads)| threads);
        let updaters = self.updaters.drain().flat_map(|(_, threads)| threads).map(|(thread, _)| thread);
        let threads = readers.chain(updaters).chain(self.waiters.drain(..));
        turns.extend(threads.map(|thread| Turn { thread, is_certain: false }));
    }
}
