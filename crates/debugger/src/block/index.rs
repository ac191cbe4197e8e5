//! A block's accesses, sorted by the words of memory that they touch.

use std::iter::once;
use std::ops::Range;

use lanewise_plan::{Access, AccessKind, Action, Slot};
use lanewise_ptx::Space;
use lanewise_trace::{Address, Position, ThreadId};
use rustc_hash::FxHashMap;

use super::{Block, Point};

pub const WORD_BYTES: u64 = Address::WORD_BYTES;
/// A statement's loads are looked for in this many segments. A line with a long loop has more.
const STATEMENT_SEGMENTS: u32 = 1 << 14;

/// One access by one thread, as it bears on one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Touch {
    word: u64,
    pub thread: ThreadId,
    pub point: Point,
    pass: u32,
    /// Where the access starts, from the word's first byte.
    start: i8,
    /// Which of the word's bytes it covers.
    bytes: u8,
}

pub struct Index {
    touches: Vec<Touch>,
    /// For each word, where its touches are, and whether every one covers all of it.
    words: FxHashMap<u64, (Range<usize>, bool)>,
}

impl Index {
    fn new(mut touches: Vec<Touch>) -> Self {
        touches.sort_unstable();
        let mut words = FxHashMap::default();
        let mut start = 0;
        for of_word in touches.chunk_by(|touch, next| touch.word == next.word) {
            words.insert(of_word[0].word, (start..start + of_word.len(), of_word.iter().all(Touch::covers_word)));
            start += of_word.len();
        }
        Self { touches, words }
    }

    /// In order of thread, then of time.
    fn at(&self, address: Address) -> &[Touch] {
        self.words.get(&address.word()).map_or(&[], |(range, _)| &self.touches[range.clone()])
    }
}

impl Touch {
    /// One for each word that an access covers.
    fn all_of(
        thread: ThreadId,
        point: Point,
        pass: u32,
        address: Address,
        access: &Access,
    ) -> impl Iterator<Item = Self> {
        let Address(start) = address;
        let end = start + u64::from(access.bytes);
        (address.word()..end.div_ceil(WORD_BYTES)).map(move |word| {
            let first = word * WORD_BYTES;
            let covered = (0..WORD_BYTES).filter(|byte| (start..end).contains(&(first + byte)));
            let bytes = covered.map(|byte| 1 << byte).sum();
            Self { word, thread, point, pass, start: start.wrapping_sub(first) as i8, bytes }
        })
    }

    pub fn covers(&self, address: Address) -> bool {
        self.bytes >> address.byte_in_word() & 1 == 1
    }

    pub fn covers_word(&self) -> bool {
        self.bytes == 0b1111
    }

    /// Those of the word that it covers.
    pub fn bits(&self) -> u32 {
        u32::from_le_bytes([0, 1, 2, 3].map(|byte| 0xff * (self.bytes >> byte & 1)))
    }

    pub fn address(&self) -> Address {
        Address((self.word * WORD_BYTES).wrapping_add_signed(self.start.into()))
    }
}

fn is_load(access: &Access) -> bool {
    matches!(access.kind, AccessKind::Load | AccessKind::Atomic)
}

impl Block {
    fn build_index(
        &self,
        threads: impl Iterator<Item = ThreadId> + Clone,
        takes: impl Fn(&Access) -> bool,
        is_local: bool,
    ) -> Index {
        let plan = &self.subject.plan;
        let local_window = &self.recording.run.layout.local_window;
        let mut touches = Vec::new();
        for (site, access) in self.subject.accesses.iter().filter_map(|&site| Some((site, self.subject.access(site)?)))
        {
            if !takes(access) || access.space != Space::Generic && (access.space == Space::Local) != is_local {
                continue;
            }
            for thread in threads.clone() {
                for (&position, pass) in self.path(thread).positions(plan[site].segment).iter().zip(0..) {
                    let logged = self.value(thread, access.address, pass).map(Address);
                    let Some(address) =
                        logged.filter(|address| !address.is_refused() && address.is_in(local_window) == is_local)
                    else {
                        continue;
                    };
                    touches.extend(Touch::all_of(thread, Point { position, site }, pass, address, access));
                }
            }
        }
        Index::new(touches)
    }

    pub fn is_local(&self, address: Address) -> bool {
        address.is_in(&self.recording.run.layout.local_window)
    }

    /// The writes to the word that holds an address.
    pub fn writes_to(&self, thread: ThreadId, address: Address) -> &[Touch] {
        self.write_index(thread, address).at(address)
    }

    /// Whether no write covers only a part of that word.
    pub fn is_written_whole(&self, thread: ThreadId, address: Address) -> bool {
        self.write_index(thread, address).words.get(&address.word()).is_none_or(|&(_, is_whole)| is_whole)
    }

    /// Local memory is each thread's own.
    fn write_index(&self, thread: ThreadId, address: Address) -> &Index {
        let is_write = |access: &Access| access.kind != AccessKind::Load;
        match self.is_local(address) {
            true => {
                self.threads[thread.index()].local_writes.get_or_init(|| self.build_index(once(thread), is_write, true))
            }
            false => self.writes.get_or_init(|| self.build_index(self.threads(), is_write, false)),
        }
    }

    pub fn loads_of(&self, thread: ThreadId, address: Address) -> &[Touch] {
        self.threads[thread.index()].loads.get_or_init(|| self.build_index(once(thread), is_load, false)).at(address)
    }

    /// The loads of shared and global memory by the line that begins at a stop, and by the library code that it calls.
    fn index_statement(&self, thread: ThreadId, position: Position) -> Index {
        let plan = &self.subject.plan;
        let path = self.path(thread);
        let line = self.stop_at(thread, position).map(|stop| stop.line);
        let limit = position.ahead(STATEMENT_SEGMENTS).min(path.end());
        let mut touches = Vec::new();
        for position in position.until(self.next_statement(thread, position, limit).unwrap_or(limit)) {
            for step in plan.steps_of(path.at(position)) {
                if let Action::Access(access) = &step.action
                    && is_load(access)
                    && plan[step.site].user_line.is_none_or(|user_line| Some(user_line) == line)
                    && let pass = path.passes_before(path.at(position), position)
                    && let Some(address) = self.value(thread, access.address, pass).map(Address)
                    && !address.is_refused()
                    && !self.is_local(address)
                {
                    touches.extend(Touch::all_of(thread, Point { position, site: step.site }, pass, address, access));
                }
            }
        }
        Index::new(touches)
    }

    /// The first load of an address by the statement that begins at a point.
    pub fn statement_load(&self, thread: ThreadId, point: Point, address: Address) -> Option<Touch> {
        (point == Point::start_of(point.position)).then_some(())?;
        let mut known = self.threads[thread.index()].statement_loads.lock().expect("nothing here panics");
        known.take_if(|(start, _)| *start != point);
        let (_, loads) = known.get_or_insert_with(|| (point, self.index_statement(thread, point.position)));
        loads.at(address).iter().find(|load| load.covers(address)).copied()
    }

    pub fn access_of(&self, touch: &Touch) -> &Access {
        self.subject.access(touch.point.site).expect("a touch is of an access")
    }

    /// The word as the access has it, with zero in any bytes that it does not cover.
    fn word_in(&self, touch: &Touch, slots: &[Slot]) -> Option<u32> {
        let size = i64::from(self.access_of(touch).element_bytes());
        let mut word = 0;
        let mut byte = i64::from(touch.bytes.trailing_zeros());
        while touch.bytes >> byte & 1 == 1 {
            let within = byte - i64::from(touch.start);
            let element = self.value(touch.thread, *slots.get((within / size) as usize)?, touch.pass)?;
            let bits = element & u64::MAX >> (64 - 8 * size.min(8));
            word |= (bits >> (8 * (within % size)) << (8 * byte)) as u32;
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

    /// What an access read or wrote on the pass at a point.
    pub fn logged_bytes(&self, thread: ThreadId, point: Point, slots: &[Slot]) -> Option<Vec<u8>> {
        let size = self.subject.access(point.site)?.element_bytes().min(8) as usize;
        let element = |&slot: &Slot| Some(self.logged(thread, point.position, slot)?.to_le_bytes()[..size].to_vec());
        Some(slots.iter().map(element).collect::<Option<Vec<_>>>()?.concat()).filter(|bytes| !bytes.is_empty())
    }
}
