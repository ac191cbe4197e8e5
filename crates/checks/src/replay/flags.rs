//! Puts a block's atomic and volatile accesses back in the order that they had. A trace has no times, but it has the
//! value that each access found, and an access can only have come while memory held that value.
//! Where the values allow several orders, this picks one and says that it is a guess.

use std::collections::BTreeMap;

use lanewise_plan::{self as plan, Action, REFUSED};
use lanewise_ptx::Operand;
use lanewise_ptx::op::MbarrierOp;
use lanewise_trace::Trace;
use rustc_hash::{FxHashMap, FxHashSet};

use super::phases::{Awaited, Phases};
use super::setting::{Prepared, Setting};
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
    /// Its operand, and for a wait whether it succeeded, are absent from the traces of older plans.
    Mbarrier {
        op: MbarrierOp,
        operand: Option<u64>,
        has_succeeded: Option<bool>,
    },
}

impl FlagAccess {
    /// `None` for a plain access, and for one that its guard refused.
    pub fn of(trace: &Trace, thread: u32, pass: u32, access: &plan::Access, prepared: &Prepared) -> Option<Self> {
        let manner = prepared.manner?;
        let address = trace.value(thread, access.address, pass).filter(|address| address & REFUSED == 0)?;
        let first =
            |slots: &[plan::Slot]| Some(trace.value(thread, *slots.first()?, pass)? & mask(access.element_bytes()));
        let effect = match (first(&access.read), first(&access.written)) {
            _ if manner.touch.is_plain() => return None,
            _ if let Some(op) = access.mbarrier_op() => {
                let logged = |slot: Option<plan::Slot>| trace.value(thread, slot?, pass);
                let operand = match access.mbarrier_operand() {
                    None => Some(1),
                    Some(&Operand::Int(literal)) => Some(literal as u64),
                    Some(_) => logged(prepared.operand),
                };
                Effect::Mbarrier { op, operand, has_succeeded: logged(prepared.outcome).map(|truth| truth != 0) }
            }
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
    phases: Phases,
    waiters: Vec<(u32, Awaited)>,
    has_guessed_a_phase: bool,
}

#[derive(Default)]
pub struct Flags {
    flags: BTreeMap<u64, Flag>,
    /// The addresses that some thread waits at.
    awaited: FxHashSet<u64>,
    /// A wait has gone on without the phase that it saw, which another block may have completed.
    pub has_guessed_a_phase: bool,
    turns: Vec<Turn>,
}

impl Flags {
    pub fn of(setting: &Setting, trace: &Trace) -> Self {
        let Setting { plan, launch, layout, .. } = *setting;
        let mut flags = BTreeMap::<u64, Flag>::new();
        for step in plan.functions.iter().flat_map(|function| &function.steps) {
            let Action::Access(access) = &step.action else { continue };
            let manner = Manner::of(access);
            for thread in (0..trace.n_threads()).filter(|_| !manner.touch.is_plain()) {
                let n_passes = trace.path(thread).positions(plan[step.site].segment).len() as u32;
                for made in (0..n_passes)
                    .filter_map(|pass| FlagAccess::of(trace, thread, pass, access, setting.prepared(step.site)))
                {
                    let flag = flags.entry(made.address).or_default();
                    flag.bytes = access.element_bytes().min(8);
                    match made.effect {
                        Effect::Updates { left, .. } | Effect::Stores { left: Some(left) } => {
                            flag.written_values.insert(left);
                        }
                        Effect::Reads { .. } | Effect::Stores { left: None } | Effect::Mbarrier { .. } => {}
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
            Effect::Mbarrier { op: MbarrierOp::Wait { by_parity, .. }, operand, has_succeeded } => {
                match has_succeeded {
                    Some(false) => return self.turns.push(Turn { thread, is_certain: false }),
                    Some(true) => flag.waiters.push((thread, flag.phases.awaited(thread, by_parity, operand))),
                    None => flag.waiters.push((thread, Awaited::Unknown)),
                }
            }
            Effect::Mbarrier { op, operand, .. } => {
                flag.phases.apply(thread, op, operand);
                return self.turns.push(Turn { thread, is_certain: true });
            }
            Effect::Reads { found } => flag.readers.entry(found).or_default().push(thread),
            Effect::Updates { found, left } => flag.updaters.entry(found).or_default().push((thread, left)),
            Effect::Stores { left } => flag.storers.push((thread, left)),
        }
        self.awaited.insert(address);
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
                self.has_guessed_a_phase |= flag.has_guessed_a_phase;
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
        self.waiters.retain(|&(thread, awaited)| {
            let is_over = self.phases.has_completed(awaited);
            turns.extend(is_over.then_some(Turn { thread, is_certain: !self.has_guessed_a_phase }));
            !is_over
        });
    }

    /// What they wait for will never come, so an earlier choice was wrong or another block took part.
    fn give_up(&mut self, turns: &mut Vec<Turn>) {
        self.is_order_guessed |= !self.updaters.is_empty();
        self.has_guessed_a_phase |= !self.waiters.is_empty();
        let readers = self.readers.drain().flat_map(|(_, threads)| threads);
        let updaters = self.updaters.drain().flat_map(|(_, threads)| threads).map(|(thread, _)| thread);
        let threads = readers.chain(updaters).chain(self.waiters.drain(..).map(|(thread, _)| thread));
        turns.extend(threads.map(|thread| Turn { thread, is_certain: false }));
    }
}
