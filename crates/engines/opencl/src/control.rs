//! The words that the device writes besides memory and traces: faults, hit counts, matches and printed text.
//! Each has room of its own, so a flood of one loses none of another. `runtime.cl` is the other side of this file.

use std::collections::BTreeMap;

use lanewise_launch::Launch;
use lanewise_plan::{Plan, Site};
use lanewise_trace::{Cell, Fault, FaultKind, Hits, Match, Matches, Shadow, Survey, Witness};

/// Counters that many threads add to are spread over this many copies.
const HIT_COPIES: usize = 32;
/// Distinct kinds, sites and callers.
const TALLIES: usize = 1 << 13;
/// Key, the complement of the lowest thread, a count in two words, and the first report.
const TALLY_WORDS: usize = 7;
const LOWER_REPORTS: usize = 1 << 15;
/// Key, thread, and a detail in two words.
const REPORT_WORDS: usize = 4;
const PRINTED_WORDS: usize = 1 << 21;
/// Length, thread, key, and the addresses of the format and the arguments.
const PRINTED_HEADER_WORDS: usize = 7;

/// What a key says of its site: a kind of report, or why a work-item came to the rendezvous.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    OutOfBounds = 1,
    Misaligned,
    Trap,
    StepLimit,
    DivergentBarrier,
    Nan,
    Matched,
    AtBarrier,
    AtSubGroup,
    Finished,
    Stopped,
    Infinity,
    Unmet,
    /// The work-item lies outside the range.
    Absent,
}

const EVENTS: [Event; 14] = {
    use Event::*;
    [
        OutOfBounds,
        Misaligned,
        Trap,
        StepLimit,
        DivergentBarrier,
        Nan,
        Matched,
        AtBarrier,
        AtSubGroup,
        Finished,
        Stopped,
        Infinity,
        Unmet,
        Absent,
    ]
};
const EVENT_LIMIT: u32 = 16;

/// Packs an event, a site and its caller into one word, which is all that every device can exchange atomically.
pub struct Keys {
    n_sites: u32,
    /// The calls from the user's own lines. A key holds an index into these plus one, or zero.
    callers: Vec<Site>,
}

impl Keys {
    /// `None` when the plan is too large.
    pub fn new(plan: &Plan) -> Option<Self> {
        let steps = plan.functions.iter().flat_map(|function| &function.steps);
        let calls = steps.filter(|step| step.action.callee().is_some());
        let mut callers: Vec<Site> =
            calls.map(|step| step.site).filter(|&site| plan[site].user_line.is_some()).collect();
        callers.sort_unstable();
        let n_sites = plan.sites.len() as u32;
        n_sites.checked_mul(callers.len() as u32 + 1)?.checked_mul(EVENT_LIMIT)?;
        Some(Self { n_sites, callers })
    }

    /// A key is the sum of this, of [`Self::of_caller`], and of an event.
    pub fn of_site(&self, site: Site) -> u32 {
        site.0 * EVENT_LIMIT
    }

    pub fn of_caller(&self, call: Site) -> Option<u32> {
        Some((self.callers.binary_search(&call).ok()? as u32 + 1) * self.n_sites * EVENT_LIMIT)
    }

    fn event(key: u32) -> Option<Event> {
        EVENTS.into_iter().find(|&event| event as u32 == key % EVENT_LIMIT)
    }
}

/// Where each part starts, in words.
pub struct Control {
    arguments: usize,
    tallies: usize,
    lower_reports: usize,
    hits: usize,
    matches: usize,
    signatures: usize,
    cells: usize,
    printed: usize,
    pub words: usize,
    n_counters: usize,
}

/// The words before the parts.
const STOP: usize = 0;
const N_LOWER_REPORTS: usize = 1;
const PRINTED_USED: usize = 2;
const PRINTED_LOST: usize = 3;

pub struct Needs {
    pub argument_bytes: usize,
    pub n_counters: usize,
    pub tested_blocks: usize,
    pub signed_blocks: usize,
    pub n_cells: usize,
    pub prints: bool,
}

impl Control {
    pub fn new(needs: &Needs) -> Self {
        let arguments = 4;
        let tallies = arguments + needs.argument_bytes.div_ceil(4);
        let lower_reports = tallies + TALLIES * TALLY_WORDS;
        let hits = lower_reports + LOWER_REPORTS * REPORT_WORDS;
        let matches = hits + 2 * HIT_COPIES * needs.n_counters;
        let signatures = matches + needs.tested_blocks;
        let cells = signatures + 2 * needs.signed_blocks;
        let printed = cells + 2 * needs.n_cells;
        let words = printed + if needs.prints { PRINTED_WORDS } else { 0 };
        Self {
            arguments,
            tallies,
            lower_reports,
            hits,
            matches,
            signatures,
            cells,
            printed,
            words,
            n_counters: needs.n_counters,
        }
    }

    pub fn defines(&self) -> String {
        let numbers = [
            ("STOP", STOP),
            ("N_LOWER_REPORTS", N_LOWER_REPORTS),
            ("PRINTED_USED", PRINTED_USED),
            ("PRINTED_LOST", PRINTED_LOST),
            ("ARGUMENTS_AT", self.arguments),
            ("TALLIES_AT", self.tallies),
            ("TALLIES", TALLIES),
            ("TALLY_WORDS", TALLY_WORDS),
            ("LOWER_REPORTS_AT", self.lower_reports),
            ("LOWER_REPORTS", LOWER_REPORTS),
            ("REPORT_WORDS", REPORT_WORDS),
            ("HITS_AT", self.hits),
            ("HIT_COPIES", HIT_COPIES),
            ("N_COUNTERS", self.n_counters),
            ("MATCHES_AT", self.matches),
            ("SIGNATURES_AT", self.signatures),
            ("CELLS_AT", self.cells),
            ("PRINTED_AT", self.printed),
            ("PRINTED_WORDS", PRINTED_WORDS),
            ("PRINTED_HEADER_WORDS", PRINTED_HEADER_WORDS),
            ("EVENT_LIMIT", EVENT_LIMIT as usize),
        ];
        let events = EVENTS.map(|event| format!("#define {event:?} {}u\n", event as u32));
        numbers.iter().map(|(name, value)| format!("#define {name} {value}u\n")).chain(events).collect()
    }

    pub fn before(&self, arguments: &[u8]) -> Vec<u8> {
        let mut bytes = vec![0; 4 * self.words];
        bytes[4 * self.arguments..][..arguments.len()].copy_from_slice(arguments);
        bytes
    }
}

fn wide(words: &[u32]) -> u64 {
    u64::from(words[0]) | u64::from(words[1]) << 32
}

/// One `printf`, with a copy of the private memory that its arguments start.
pub struct PrintCall<'a> {
    pub witness: Witness,
    pub format: u64,
    pub arguments: u64,
    pub copied: &'a [u8],
}

/// The control words after a run.
pub struct Outcome<'a> {
    pub control: &'a Control,
    pub keys: &'a Keys,
    pub plan: &'a Plan,
    pub launch: &'a Launch,
    pub words: Vec<u32>,
}

/// All the reports with one key, told by the lowest thread.
struct Tally {
    key: u32,
    thread: u32,
    detail: u64,
    count: u64,
}

impl Outcome<'_> {
    pub fn was_stopped(&self) -> bool {
        self.words[STOP] != 0
    }

    /// `thread` counts through the whole grid.
    fn witness(&self, key: u32, thread: u32) -> Witness {
        let place = key / EVENT_LIMIT;
        let n_sites = self.keys.n_sites;
        let site = Site(place % n_sites);
        let caller = (place / n_sites).checked_sub(1).and_then(|index| self.keys.callers.get(index as usize)).copied();
        let caller = caller.filter(|_| self.plan[site].user_line.is_none());
        let threads_per_block = self.launch.block.count() as u32;
        let block = (thread / threads_per_block).into();
        let thread = thread % threads_per_block;
        Witness { block, thread, site, caller, pass: None }
    }

    fn tallies(&self) -> impl Iterator<Item = Tally> {
        let tallies = self.words[self.control.tallies..self.control.lower_reports].chunks(TALLY_WORDS);
        let first = |words: &[u32]| Tally {
            key: words[0],
            count: wide(&words[2..]),
            thread: words[4],
            detail: wide(&words[5..]),
        };
        let mut by_key: BTreeMap<u32, Tally> =
            tallies.filter(|words| words[0] != 0).map(|words| (words[0], first(words))).collect();
        for report in self.words[self.control.lower_reports..self.control.hits].chunks(REPORT_WORDS) {
            if let Some(tally) = by_key.get_mut(&report[0]).filter(|tally| report[1] < tally.thread) {
                (tally.thread, tally.detail) = (report[1], wide(&report[2..]));
            }
        }
        by_key.into_values()
    }

    pub fn faults(&self) -> Vec<Fault> {
        let mut tallies: Vec<Tally> = self.tallies().collect();
        tallies.sort_by_key(|tally| tally.thread);
        let mut merged = BTreeMap::new();
        for Tally { key, thread, detail, count } in tallies {
            let kind = match Keys::event(key) {
                Some(Event::OutOfBounds) => FaultKind::OutOfBounds { address: detail },
                Some(Event::Misaligned) => FaultKind::Misaligned { address: detail },
                Some(Event::Trap) => FaultKind::Trap,
                Some(Event::StepLimit) if self.launch.fuel.is_some() => FaultKind::StepLimit { others: Vec::new() },
                Some(Event::StepLimit) => FaultKind::Stopped { others: Vec::new() },
                Some(Event::Nan) => FaultKind::Nan,
                Some(Event::Infinity) => FaultKind::Infinity,
                Some(Event::Unmet) => FaultKind::unmet(self.plan, self.witness(key, thread).site, detail),
                Some(Event::DivergentBarrier) => {
                    FaultKind::DivergentBarrier { absent: self.witness((detail >> 32) as u32, detail as u32) }
                }
                _ => continue,
            };
            let witness = self.witness(key, thread);
            merged
                .entry((key % EVENT_LIMIT, witness.site, witness.caller))
                .or_insert(Fault { kind, witness, count: 0 })
                .count += count;
        }
        let mut faults: Vec<Fault> = merged.into_values().collect();
        faults.sort_by_key(|fault| (!fault.kind.is_error(), fault.witness));
        faults
    }

    /// By counter.
    pub fn hits(&self) -> Vec<Hits> {
        let n_counters = self.control.n_counters;
        let count = |counter, copy| wide(&self.words[self.control.hits + 2 * (copy * n_counters + counter)..]);
        (0..n_counters)
            .map(|counter| Hits { threads: (0..HIT_COPIES).map(|copy| count(counter, copy)).sum(), warps: 0 })
            .collect()
    }

    pub fn matches(&self) -> Matches {
        let first = self.tallies().find(|tally| Keys::event(tally.key) == Some(Event::Matched)).map(|tally| {
            let Witness { block, thread, .. } = self.witness(tally.key, tally.thread);
            Match { block, thread, hit: tally.detail as u32 }
        });
        let counts = self.words[self.control.matches..self.control.signatures].iter().copied();
        Matches { first, blocks: (0..).zip(counts).filter(|&(_, threads)| threads > 0).collect() }
    }

    pub fn survey(&self, shadow: &Shadow) -> Survey {
        let Control { signatures, cells, printed, .. } = *self.control;
        Survey {
            signatures: self.words[signatures..cells].as_chunks().0.to_vec(),
            shadow: shadow.clone(),
            cells: self.words[cells..printed].as_chunks().0.iter().copied().map(Cell).collect(),
        }
    }

    pub fn print_calls(&self) -> Vec<PrintCall<'_>> {
        let mut rest = &self.words[self.control.printed..];
        let mut calls = Vec::new();
        while let Some(length) =
            rest.first().map(|&length| length as usize).filter(|&length| length >= PRINTED_HEADER_WORDS)
            && let Some(words) = rest.split_off(..length)
        {
            let witness = self.witness(words[2], words[1]);
            let copied = bytemuck::cast_slice(&words[PRINTED_HEADER_WORDS..]);
            calls.push(PrintCall { witness, format: wide(&words[3..]), arguments: wide(&words[5..]), copied });
        }
        calls.sort_by_key(|call| (call.witness.block, call.witness.thread));
        calls
    }

    pub fn printed_lost(&self) -> u64 {
        self.words[PRINTED_LOST].into()
    }
}
