//! What an interpreted call can reach: its own stack, and, to read only, the recorded thread's variables and memory.

use lanewise_ptx::Space;
use lanewise_symbols::Type;

use crate::{Location, Machine, Missing, Reading, Special, VariableId};

/// No real address has these top bits. The stack begins here, then come the constants, and then each variable that has no address gets a window.
const SCRATCH: u64 = 0x5ca7 << 48;
const WINDOW_BYTES: u64 = 1 << 32;
const MAX_STACK_BYTES: u64 = 1 << 20;
const CONSTANTS: u64 = SCRATCH + WINDOW_BYTES / 2;
/// Enough for any type that a frame holds.
pub const ALIGN: u64 = 16;

pub fn is_scratch(address: u64) -> bool {
    address >> 48 == SCRATCH >> 48
}

pub fn is_on_stack(space: Space) -> bool {
    matches!(space, Space::Local | Space::Param)
}

/// An index into the reasons why bytes have no value.
type Reason = u8;

/// Up to eight bytes. A struct is copied with its padding, so a byte with no value matters only once it is used.
#[derive(Clone, Copy)]
pub struct Word {
    pub bits: u64,
    /// All ones in each byte that has no value.
    pub unknown: u64,
    reason: Reason,
}

impl Word {
    pub const UNASSIGNED: Self = Self { bits: 0, unknown: u64::MAX, reason: 0 };

    pub fn known(bits: u64) -> Self {
        Self { bits, unknown: 0, reason: 0 }
    }

    /// So many bits from `start` on.
    pub fn field(self, start: u32, width: u32) -> Self {
        let cut = |bits: u64| bits >> start & u64::MAX >> (64 - width);
        Self { bits: cut(self.bits), unknown: cut(self.unknown), ..self }
    }

    pub fn sign_extended(self, width: u32) -> Self {
        let extend = |bits: u64| ((bits << (64 - width)) as i64 >> (64 - width)) as u64;
        Self { bits: extend(self.bits), unknown: extend(self.unknown), ..self }
    }

    pub fn with_field(self, start: u32, field: Self) -> Self {
        let reason = if self.unknown == 0 { field.reason } else { self.reason };
        Self { bits: self.bits | field.bits << start, unknown: self.unknown | field.unknown << start, reason }
    }

    fn byte(self, index: u32) -> Result<u8, Reason> {
        let part = self.field(8 * index, 8);
        if part.unknown == 0 { Ok(part.bits as u8) } else { Err(part.reason) }
    }

    /// What is computed from a word with no value.
    pub fn spoilt(self) -> Self {
        Self { unknown: u64::MAX, ..self }
    }
}

/// A variable that the call has captured.
struct Lent {
    id: VariableId,
    start: u64,
    bytes: u64,
}

pub struct Memory<'a> {
    pub thread: &'a dyn Machine,
    stack: Vec<Result<u8, Reason>>,
    /// The literals and tables that only the call's own compile has.
    constants: Vec<Result<u8, Reason>>,
    lent: Vec<Lent>,
    reasons: Vec<Missing>,
}

impl<'a> Memory<'a> {
    pub fn new(thread: &'a dyn Machine) -> Self {
        Self { thread, stack: Vec::new(), constants: Vec::new(), lent: Vec::new(), reasons: vec![Missing::NotAssigned] }
    }

    pub fn value(&self, word: Word) -> Reading<u64> {
        if word.unknown == 0 { Ok(word.bits) } else { Err(self.reasons[usize::from(word.reason)].clone()) }
    }

    pub fn word(&mut self, reading: Reading<u64>) -> Word {
        let missing = match reading {
            Ok(bits) => return Word::known(bits),
            Err(missing) => missing,
        };
        let is_alike = |known: &Missing| std::mem::discriminant(known) == std::mem::discriminant(&missing);
        let index = self.reasons.iter().position(is_alike).unwrap_or_else(|| {
            self.reasons.push(missing.clone());
            self.reasons.len() - 1
        });
        Word { reason: index as Reason, ..Word::UNASSIGNED }
    }

    pub fn push(&mut self, bytes: u64) -> Reading<u64> {
        let start = self.stack.len() as u64;
        if bytes > MAX_STACK_BYTES - start {
            return Err(Missing::Uncallable("it needs more than 1 MiB of stack".into()));
        }
        self.stack.resize((start + bytes.next_multiple_of(ALIGN)) as usize, Err(0));
        Ok(SCRATCH + start)
    }

    /// Gives the address of a new constant, whose bytes are the low ones of each word.
    pub fn add_constant(&mut self, words: &[Word], bytes_each: u32) -> u64 {
        self.constants.resize(self.constants.len().next_multiple_of(ALIGN as usize), Err(0));
        let start = CONSTANTS + self.constants.len() as u64;
        self.constants.extend(words.iter().flat_map(|word| (0..bytes_each).map(|index| word.byte(index))));
        start
    }

    pub fn pop_to(&mut self, address: u64) {
        self.stack.truncate((address - SCRATCH) as usize);
    }

    /// The address at which the call finds these bytes.
    pub fn lend(&mut self, location: Location, bytes: u64) -> u64 {
        let (id, offset) = match location {
            Location::Memory(address) => return address,
            Location::Variable(id, offset) => (id, offset),
        };
        let window = SCRATCH + WINDOW_BYTES * (1 + u64::from(id.0 as u16));
        let start = self.thread.address_of(id).unwrap_or(window);
        let bytes = if start == window { WINDOW_BYTES } else { bytes.wrapping_add_signed(offset) };
        self.lent.push(Lent { id, start, bytes });
        start.wrapping_add_signed(offset)
    }

    pub fn location(&self, address: u64) -> Location {
        let holder = self.lent.iter().find(|lent| address.wrapping_sub(lent.start) < lent.bytes);
        holder.map_or(Location::Memory(address), |lent| Location::Variable(lent.id, (address - lent.start) as i64))
    }

    fn in_scratch(&self, address: u64, bytes: u64) -> Option<Word> {
        let (start, all) = if address < CONSTANTS { (SCRATCH, &self.stack) } else { (CONSTANTS, &self.constants) };
        let held = all.get(address.checked_sub(start)? as usize..)?.get(..bytes as usize)?;
        let word = |byte: Result<u8, Reason>| match byte {
            Ok(bits) => Word::known(bits.into()),
            Err(reason) => Word { bits: 0, unknown: 0xff, reason },
        };
        Some((0..).zip(held).fold(Word::known(0), |whole, (index, &byte)| whole.with_field(8 * index, word(byte))))
    }

    fn outside(&self, address: u64, bytes: u64) -> Reading<u64> {
        match self.location(address) {
            Location::Memory(address) if is_scratch(address) => Err(Missing::Outside),
            location => self.thread.read(location, bytes),
        }
    }

    pub fn load(&mut self, address: u64, bytes: u64) -> Word {
        if let Some(word) =
            self.in_scratch(address, bytes).or_else(|| self.outside(address, bytes).ok().map(Word::known))
        {
            return word;
        }
        (0..bytes).fold(Word::known(0), |whole, index| {
            let byte = self.outside(address.wrapping_add(index), 1);
            whole.with_field(8 * index as u32, self.word(byte).field(0, 8))
        })
    }

    pub fn store(&mut self, address: u64, bytes: u64, word: Word) -> Reading<()> {
        let room =
            address.checked_sub(SCRATCH).and_then(|at| self.stack.get_mut(at as usize..)?.get_mut(..bytes as usize));
        for (index, byte) in (0..).zip(room.ok_or(Missing::SideEffect)?) {
            *byte = word.byte(index);
        }
        Ok(())
    }
}

impl Machine for Memory<'_> {
    fn special(&self, which: Special) -> u32 {
        self.thread.special(which)
    }

    fn read(&self, location: Location, bytes: u64) -> Reading<u64> {
        let Location::Memory(address) = location else { return self.thread.read(location, bytes) };
        self.in_scratch(address, bytes).map_or_else(|| self.outside(address, bytes), |word| self.value(word))
    }

    fn address_of(&self, variable: VariableId) -> Reading<u64> {
        self.thread.address_of(variable)
    }

    fn window(&self, space: Space) -> u64 {
        // Every address on the stack is generic from the start.
        if is_on_stack(space) { 0 } else { self.thread.window(space) }
    }

    fn describe_handle(&self, ty: &Type, bits: u64) -> Option<String> {
        self.thread.describe_handle(ty, bits)
    }
}
