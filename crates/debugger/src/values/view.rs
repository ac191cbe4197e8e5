//! Memory with no thread's variables.

use lanewise_expr::{Format, Location, Machine, Missing, Reading, Shown, Special, VariableId, show_at};
use lanewise_ptx::Space;
use lanewise_trace::{Address, Position, ThreadId};

use crate::Error;
use crate::block::{Block, Point};
use crate::subject::Subject;
use crate::subject::arrays::Array;

/// One region's bytes, or what one thread can know.
pub enum View<'a> {
    Bytes { start: u64, bytes: &'a [u8] },
    Thread { block: &'a Block, thread: ThreadId, point: Point, is_unordered: std::cell::Cell<bool> },
}

impl Machine for View<'_> {
    fn special(&self, _: Special) -> u32 {
        0
    }

    fn read(&self, location: Location, count: u64) -> Reading<u64> {
        let Location::Memory(address) = location else { return Err(Missing::OutOfScope) };
        match self {
            Self::Bytes { start, bytes } => {
                let piece =
                    bytes.get(address.wrapping_sub(*start) as usize..).and_then(|rest| rest.get(..count as usize));
                Ok(piece
                    .ok_or(Missing::Unreadable(address))?
                    .iter()
                    .rev()
                    .fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
            }
            Self::Thread { block, thread, point, is_unordered } => {
                let (bits, is_marked) = block.read_memory(*thread, *point, Address(address), count, Position::START)?;
                is_unordered.set(is_unordered.get() || is_marked);
                Ok(bits)
            }
        }
    }

    fn address_of(&self, _: VariableId) -> Reading<u64> {
        Err(Missing::OutOfScope)
    }

    fn window(&self, _: Space) -> u64 {
        0
    }
}

impl<'a> View<'a> {
    pub fn of_thread(block: &'a Block, thread: ThreadId, point: Point) -> Self {
        Self::Thread { block, thread, point, is_unordered: false.into() }
    }

    /// Whether anything read since this was last asked has a write that is not ordered with the moment.
    pub fn take_unordered(&self) -> bool {
        matches!(self, Self::Thread { is_unordered, .. } if is_unordered.take())
    }

    pub fn of_run(subject: &'a Subject, array: &Array<'a>, is_before: bool) -> Result<Self, Error> {
        let bytes = if is_before {
            array.region.bytes_before(&subject.launch)
        } else {
            array.region.bytes_after(&subject.launch)
        };
        let gone = || {
            Error::Invalid(format!(
                "`{}` lasts only while its {} runs, so ask for it at a moment",
                array.name,
                subject.words().1
            ))
        };
        Ok(Self::Bytes { start: array.region.addresses.start, bytes: bytes.ok_or_else(gone)? })
    }

    pub fn element(&self, subject: &Subject, array: &Array, index: u64) -> Shown {
        let format = Format::natural(&subject.symbols, 256);
        show_at(&array.element, array.location_of(index), self, format)
    }
}
