//! Memory that a program's GPU writes and lanewise reads. It is the host's, so it outlives a fault and the program.
//!
//! It opens with a word for each lane, and streams share lanes by their numbers. The device writes a launch's mark
//! there just before the kernel and just after. The rest is slots, into which the device copies a launch's memory before
//! the first mark. A stream's work runs in order, so while the word says that a launch is running, its slot is whole.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use memmap2::MmapRaw;

const LANES: u64 = 512;
/// Only the slots in use take memory.
pub const BOARD_BYTES: u64 = 2 << 30;
const MIN_SLOT_BYTES: u64 = 1 << 20;
const SAMPLE_INTERVAL: Duration = Duration::from_millis(1);
/// A kernel's time is the mean of about this many of its latest launches.
const REMEMBERED_LAUNCHES: u64 = 256;

/// A kernel's index in the ledger and a launch's number, then the two flags that the hook sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark(pub u64);

impl Mark {
    const KERNEL_SHIFT: u32 = 44;

    pub fn new(kernel: usize, number: u64) -> Self {
        Self((kernel as u64) << Self::KERNEL_SHIFT | number << 2)
    }

    pub fn kernel(self) -> usize {
        (self.0 >> Self::KERNEL_SHIFT) as usize
    }

    pub fn number(self) -> u64 {
        (self.0 % (1 << Self::KERNEL_SHIFT)) >> 2
    }

    pub fn is_running(self) -> bool {
        self.0 & 1 != 0
    }

    pub fn has_copy(self) -> bool {
        self.0 & 2 == 0
    }

    pub fn is_of(self, other: Self) -> bool {
        self.0 >> 2 == other.0 >> 2
    }
}

struct Slot {
    bytes: Range<u64>,
    stream: u64,
    /// The last launch that was to be copied into it.
    last: Mark,
}

/// How long a kernel was seen running, over which of its launches.
struct Clock {
    busy: Duration,
    numbers: Range<u64>,
}

struct Sampled {
    memory: MmapRaw,
    clocks: Mutex<HashMap<usize, Clock>>,
}

pub struct Board {
    file: File,
    sampled: Arc<Sampled>,
    slots: Vec<Slot>,
}

impl Sampled {
    fn mark(&self, stream: u64) -> Mark {
        // SAFETY: the word is aligned and inside the mapping, and is only ever written whole.
        let word =
            unsafe { AtomicU64::from_ptr(self.memory.as_mut_ptr().cast::<u64>().add((stream % LANES) as usize)) };
        Mark(word.load(Ordering::SeqCst))
    }

    fn running(&self) -> impl Iterator<Item = (u64, Mark)> {
        (0..LANES).map(|lane| (lane, self.mark(lane))).filter(|(_, mark)| mark.is_running())
    }

    fn clocks(&self) -> MutexGuard<'_, HashMap<usize, Clock>> {
        self.clocks.lock().expect("no holder panics")
    }

    /// Looking at the marks now and then times the kernels at no cost to the program.
    fn sample(this: Weak<Self>) {
        let mut before = Instant::now();
        while let Some(this) = this.upgrade() {
            let passed = std::mem::replace(&mut before, Instant::now()).elapsed();
            for (_, mark) in this.running() {
                let mut clocks = this.clocks();
                let number = mark.number();
                let Some(Clock { busy, numbers }) = clocks.get_mut(&mark.kernel()) else { continue };
                *busy += passed;
                numbers.end = numbers.end.max(number + 1);
                if numbers.end - numbers.start > 2 * REMEMBERED_LAUNCHES {
                    *busy /= 2;
                    numbers.start = numbers.start.midpoint(numbers.end);
                }
            }
            std::thread::sleep(SAMPLE_INTERVAL);
        }
    }
}

impl Board {
    pub fn new() -> Result<Self> {
        // SAFETY: the name ends with a zero, and the descriptor is checked before anything owns it.
        let file = unsafe {
            let descriptor = libc::memfd_create(c"lanewise".as_ptr(), libc::MFD_CLOEXEC);
            ensure!(descriptor >= 0, "cannot share memory with the program: {}", std::io::Error::last_os_error());
            File::from_raw_fd(descriptor)
        };
        let memory = file.set_len(BOARD_BYTES).and_then(|()| MmapRaw::map_raw(&file));
        let memory = memory.context("cannot share memory with the program")?;
        let sampled = Arc::new(Sampled { memory, clocks: Mutex::default() });
        let weak = Arc::downgrade(&sampled);
        std::thread::spawn(|| Sampled::sample(weak));
        Ok(Self { file, sampled, slots: Vec::new() })
    }

    /// By which the program opens it.
    pub fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.file.as_raw_fd())
    }

    pub fn lane_of(stream: u64) -> u64 {
        stream % LANES
    }

    pub fn mark(&self, stream: u64) -> Mark {
        self.sampled.mark(stream)
    }

    /// With their lanes.
    pub fn running(&self) -> Vec<(u64, Mark)> {
        self.sampled.running().collect()
    }

    /// How long this launch is likely to take. Its kernel is timed from the first launch that is asked about.
    pub fn time_of(&self, mark: Mark) -> Duration {
        let mut clocks = self.sampled.clocks();
        let numbers = mark.number()..mark.number() + 1;
        let Clock { busy, numbers } = clocks.entry(mark.kernel()).or_insert(Clock { busy: Duration::ZERO, numbers });
        busy.div_f64((numbers.end - numbers.start) as f64)
    }

    /// A slot that is large enough, and is this stream's own or else idle.
    fn slot_for(&self, stream: u64, bytes: u64) -> Option<usize> {
        let is_idle =
            |slot: &Slot| Some(self.mark(slot.stream)).is_some_and(|mark| mark.is_of(slot.last) && !mark.is_running());
        self.slots
            .iter()
            .position(|slot| slot.bytes.end - slot.bytes.start >= bytes && (slot.stream == stream || is_idle(slot)))
    }

    /// How much memory the program must pin before this stream can copy so many bytes.
    pub fn bytes_to_pin(&self, stream: u64, bytes: u64) -> u64 {
        self.slot_for(stream, bytes).map_or(bytes.max(MIN_SLOT_BYTES).next_power_of_two(), |_| 0)
    }

    /// `None` when the board is full.
    pub fn take_slot(&mut self, stream: u64, bytes: u64, last: Mark) -> Option<Range<u64>> {
        if let Some(index) = self.slot_for(stream, bytes) {
            let slot = &mut self.slots[index];
            slot.stream = stream;
            slot.last = last;
            return Some(slot.bytes.clone());
        }
        let start = self.slots.last().map_or(MIN_SLOT_BYTES, |slot| slot.bytes.end);
        let bytes = Some(start..start + self.bytes_to_pin(stream, bytes)).filter(|range| range.end <= BOARD_BYTES)?;
        self.slots.push(Slot { bytes: bytes.clone(), stream, last });
        Some(bytes)
    }

    /// The device may be writing them, so the caller looks at the mark again afterwards.
    pub fn read(&self, start: u64, bytes: u64) -> Result<Vec<u8>> {
        let mut contents = vec![0; bytes as usize];
        std::os::unix::fs::FileExt::read_exact_at(&self.file, &mut contents, start)?;
        Ok(contents)
    }
}
