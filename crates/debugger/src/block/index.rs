//! A block's accesses, sorted by the words of memory that they touch.

use lanewise_plan::{Access, AccessKind, REFUSED, Slot};
use lanewise_ptx::Space;

use super::{Block, Point};

pub const WORD_BYTES: u64 = 4;

/// One access by one thread, as it bears on one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Touch {
    word: u64,
    pub thread: u32,
    pub point: Point,
    pass: u32,
    /// Where the access starts, from the word's first byte.
    start: i8,
    /// Which of the word's bytes it covers.
    bytes: u8,
}

pub struct Index(Vec<Touch>);

impl Index {
    /// In order of thread, then of time.
    pub fn at(&self, address: u64) -> &[Touch] {
        let word = address / WORD_BYTES;
        let rest = &self.0[self.0.partition_point(|touch| touch.word < word)..];
        &rest[..rest.partition_point(|touch| touch.word == word)]
    }
}

impl Touch {
    pub fn covers(&self, address: u64) -> bool {
        self.bytes >> (address % WORD_BYTES) & 1 == 1
    }

    pub fn covers_word(&self) -> bool {
        self.bytes == 0b1111
    }

    pub fn address(&self) -> u64 {
        (self.word * WORD_BYTES).wrapping_add_signed(self.start.into())
    }
}

impl Block {
    fn build_index(&self, threads: std::ops::Range<u32>, takes: impl Fn(&Access) -> bool, is_local: bool) -> Index {
        let (plan, local_window) = (&self.subject.plan, &self.recording.run.layout.local_window);
        let mut touches = Vec::new();
        for (site, access) in self.subject.accesses.iter().filter_map(|&site| Some((site, self.subject.access(site)?)))
        {
            if !takes(access) || access.space != Space::Generic && (access.space == Space::Local) != is_local {
                continue;
            }
            for thread in threads.clone() {
                for (&position, pass) in self.path(thread).positions(plan[site].segment).iter().zip(0..) {
                    let logged = self.trace().value(thread, access.address, pass);
                    let Some(address) =
                        logged.filter(|address| address & REFUSED == 0 && local_window.contains(address) == is_local)
                    else {
                        continue;
                    };
                    let end = address + u64::from(access.bytes);
                    for word in address / WORD_BYTES..end.div_ceil(WORD_BYTES) {
                        let first = word * WORD_BYTES;
                        let bytes = (0..WORD_BYTES)
                            .filter(|byte| (address..end).contains(&(first + byte)))
                            .map(|byte| 1 << byte)
                            .sum();
                        let start = address.wrapping_sub(first) as i8;
                        touches.push(Touch { word, thread, point: Point { position, site }, pass, start, bytes });
                    }
                }
            }
        }
        touches.sort_unstable();
        Index(touches)
    }

    pub fn is_local(&self, address: u64) -> bool {
        self.recording.run.layout.local_window.contains(&address)
    }

    /// The writes to the word that holds an address. Local memory is each thread's own.
    pub fn writes_to(&self, thread: u32, address: u64) -> &[Touch] {
        let is_write = |access: &Access| access.kind != AccessKind::Load;
        let index = match self.is_local(address) {
            true => self.threads[thread as usize]
                .local_writes
                .get_or_init(|| self.build_index(thread..thread + 1, is_write, true)),
            false => self.writes.get_or_init(|| self.build_index(self.threads(), is_write, false)),
        };
        index.at(address)
    }

    pub fn loads_of(&self, thread: u32, address: u64) -> &[Touch] {
        let is_load = |access: &Access| matches!(access.kind, AccessKind::Load | AccessKind::Atomic);
        self.threads[thread as usize]
            .loads
            .get_or_init(|| self.build_index(thread..thread + 1, is_load, false))
            .at(address)
    }

    pub fn access_of(&self, touch: &Touch) -> &Access {
        self.subject.access(touch.point.site).expect("a touch is of an access")
    }

    /// The word as the access has it, with zero in any bytes that it does not cover.
    fn word_in(&self, touch: &Touch, slots: &[Slot]) -> Option<u32> {
        let size = i64::from(self.access_of(touch).element_bytes());
        let (mut word, mut byte) = (0, i64::from(touch.bytes.trailing_zeros()));
        while touch.bytes >> byte & 1 == 1 {
            let within = byte - i64::from(touch.start);
            let element = self.trace().value(touch.thread, *slots.get((within / size) as usize)?, touch.pass)?;
            let own = element & u64::MAX >> (64 - 8 * size.min(8));
            word |= (own >> (8 * (within % size)) << (8 * byte)) as u32;
            byte = (byte + size - within % size).min(4);
        }
        Some(word)
    }

    pub fn word_written(&self, touch: &Touch) -> Option<u32> {
        self.word_in(touch, &self.access_of(touch).written)
    }

    pub fn word_read(&self, touch: &Touch) -> Option<u32> {
        self.word_in(touch, &self.access_of(touch).read)
    }
}
