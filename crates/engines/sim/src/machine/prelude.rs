//! What a warp keeps until its lanes' window opens: each lane's last pass through each segment.

use lanewise_checks::{Lanes, WARP, first_lane};
use lanewise_plan::SegmentId;
use lanewise_trace::Window;

use crate::rows::{Row, lanes_where};

struct LastPass {
    segment: SegmentId,
    /// The indices of its rows of words.
    rows: std::ops::Range<usize>,
    times: [u64; WARP],
    counts: [u64; WARP],
}

#[derive(Default)]
pub struct Prelude {
    /// The lanes whose window has not opened.
    pub waiting: Lanes,
    entries: Row,
    clock: u64,
    /// For each segment, the index of its last pass.
    indices: Vec<Option<usize>>,
    passes: Vec<LastPass>,
    rows: Vec<Row>,
    /// The index of the row that each lane logs to next.
    next_row: Row,
}

impl Prelude {
    pub fn new(waiting: Lanes) -> Self {
        Self { waiting, ..Self::default() }
    }

    /// Gives the lanes whose window opens with this entry. The others' pass is kept.
    pub fn enter(&mut self, window: &Window, lanes: Lanes, segment: SegmentId, words: u32) -> Lanes {
        let mut opening = 0;
        if window.segments.contains(&segment) {
            self.entries = Row::from_fn(|lane| self.entries[lane].saturating_add(lanes >> lane & 1));
            opening = lanes & lanes_where(|lane| self.entries[lane] == window.entry);
        }
        self.waiting &= !opening;
        self.indices.resize(self.indices.len().max(segment.index() + 1), None);
        let index = *self.indices[segment.index()].get_or_insert_with(|| {
            let rows = self.rows.len()..self.rows.len() + words as usize - 1;
            self.rows.resize(rows.end, Row::ZERO);
            self.passes.push(LastPass { segment, rows, times: [0; WARP], counts: [0; WARP] });
            self.passes.len() - 1
        });
        let pass = &mut self.passes[index];
        let mask = Row::mask(lanes & !opening);
        self.clock += 1;
        for lane in 0..WARP {
            let is_in = i64::from(mask[lane] as i32) as u64;
            pass.times[lane] = self.clock & is_in | pass.times[lane] & !is_in;
            pass.counts[lane] += is_in & 1;
        }
        self.next_row.blend(&Row::splat(pass.rows.start as u32), &mask);
        opening
    }

    /// The lanes are at one step, and so log to one row.
    pub fn log(&mut self, lanes: Lanes, words: &Row) {
        let row = self.next_row[first_lane(lanes)];
        let mask = Row::mask(lanes);
        self.rows[row as usize].blend(words, &mask);
        self.next_row.blend(&Row::splat(row + 1), &mask);
    }

    /// The start of a lane's stream, and for each pass in that, how many earlier ones are left out.
    pub fn of_lane(&self, lane: usize) -> (Vec<u32>, Vec<u32>) {
        let mut passes: Vec<&LastPass> = self.passes.iter().filter(|pass| pass.counts[lane] > 0).collect();
        passes.sort_unstable_by_key(|pass| pass.times[lane]);
        let mut words = Vec::new();
        for pass in &passes {
            words.push(pass.segment.0);
            words.extend(self.rows[pass.rows.clone()].iter().map(|row| row[lane]));
        }
        (words, passes.iter().map(|pass| (pass.counts[lane] - 1).try_into().unwrap_or(u32::MAX)).collect())
    }
}
