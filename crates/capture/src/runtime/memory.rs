//! A program's allocations. Device memory is here, at addresses that the program has not mapped, so that using it
//! from the host crashes as it would with a GPU. Every other kind is in the program. No address is given out twice.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::Result;
use lanewise_kernel::Residence;

use crate::copy::frees::Frees;
use crate::copy::gather::{Extent, Memory};
use crate::streams::Rows;
use crate::wire::Wire;

/// Far from where Linux puts a process's own memory.
const FIRST_ADDRESS: u64 = 0x4000_0000_0000;
/// It keeps an overrun out of the next allocation, and is a multiple of any page size.
const GAP_BYTES: u64 = 64 << 10;

/// Where kernels' `malloc` begins. Each launch's blocks lie past those that earlier ones left.
const HEAP_ADDRESS: u64 = 0x4800_0000_0000;

/// As `native/runtime/memory.hpp` numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Device = 1,
    Pinned,
    Managed,
    /// The program's own memory, which it has opened to kernels.
    Registered,
}

impl Home {
    pub fn numbered(number: u64) -> Self {
        [Self::Pinned, Self::Managed, Self::Registered]
            .into_iter()
            .find(|&home| home as u64 == number)
            .unwrap_or(Self::Device)
    }
}

pub struct Block {
    pub home: Home,
    pub bytes: u64,
    pub is_written: bool,
    pub is_variable: bool,
    /// Device memory's. They are out of date while it is resident.
    contents: Vec<u8>,
}

pub struct Blocks {
    pub wire: Wire,
    pub blocks: BTreeMap<u64, Block>,
    pub heap: Range<u64>,
    pub frees: Frees,
    pub residence: Option<Residence>,
    /// The addresses of the blocks whose bytes are on the GPU.
    residents: BTreeSet<u64>,
    next_address: u64,
}

impl Blocks {
    pub fn new(wire: Wire) -> Self {
        Self {
            wire,
            blocks: BTreeMap::new(),
            heap: HEAP_ADDRESS..HEAP_ADDRESS,
            frees: Frees::default(),
            residence: None,
            residents: BTreeSet::new(),
            next_address: FIRST_ADDRESS,
        }
    }

    /// `None` when there is no room.
    pub fn allocate(&mut self, bytes: u64, home: Home) -> Result<Option<u64>> {
        let address = self.next_address;
        self.next_address = (address + bytes).next_multiple_of(GAP_BYTES) + GAP_BYTES;
        let has_room = match home {
            // Pages that are never touched cost nothing, and this only asks whether the system would promise them.
            Home::Device => Vec::<u8>::new().try_reserve_exact(bytes as usize).is_ok(),
            _ => self.wire.order("map", &[address, bytes])?.word()? != 0,
        };
        if has_room {
            self.insert(address, bytes, home);
        }
        Ok(has_room.then_some(address))
    }

    pub fn insert(&mut self, address: u64, bytes: u64, home: Home) {
        let contents = if home == Home::Device { vec![0; bytes as usize] } else { Vec::new() };
        self.blocks
            .insert(address, Block { home, bytes, is_written: home != Home::Device, is_variable: false, contents });
    }

    /// Moves a `__managed__` variable into the program. Says whether there was room.
    pub fn manage(&mut self, address: u64) -> Result<bool> {
        let Some(block) = self.blocks.get_mut(&address) else { return Ok(false) };
        if self.wire.order("map", &[address, block.bytes])?.word()? == 0 {
            return Ok(false);
        }
        block.home = Home::Managed;
        let contents = std::mem::take(&mut block.contents);
        self.store(address, &contents).map(|()| true)
    }

    pub fn add_to_heap(&mut self, blocks: Vec<(u64, Vec<u8>)>) {
        for (address, contents) in blocks {
            let bytes = contents.len() as u64;
            self.heap.end = self.heap.end.max((address + bytes).next_multiple_of(GAP_BYTES) + GAP_BYTES);
            self.blocks
                .insert(address, Block { home: Home::Device, bytes, is_written: true, is_variable: false, contents });
        }
    }

    /// Leaves these device blocks on the GPU for a kernel to write, with those that are there. Says whether it could.
    pub fn make_resident(&mut self, wanted: &BTreeSet<u64>) -> Result<bool> {
        if !wanted.is_subset(&self.residents) {
            let all = wanted | &self.residents;
            self.bring_home()?;
            let contents: Vec<(u64, &[u8])> =
                all.iter().map(|address| (*address, &self.blocks[address].contents[..])).collect();
            let Some(residence) = &mut self.residence else { return Ok(false) };
            if !residence.move_in(&contents)? {
                return Ok(false);
            }
            self.residents = all;
        }
        for &address in wanted {
            self.blocks.entry(address).and_modify(|block| block.is_written = true);
        }
        Ok(true)
    }

    pub fn bring_home(&mut self) -> Result<()> {
        let Some(residence) = &mut self.residence else { return Ok(()) };
        for (address, block) in self.blocks.iter_mut().filter(|(address, _)| self.residents.contains(address)) {
            block.contents = residence.read(*address, block.bytes)?;
        }
        self.residents.clear();
        Ok(residence.move_out()?)
    }

    /// After a crash, which the program's every later call reports.
    pub fn lose_residents(&mut self) {
        self.residents.clear();
        self.residence = None;
    }

    fn residence_of(&self, address: u64) -> Option<&Residence> {
        self.residence
            .as_ref()
            .filter(|_| self.holding(address).is_some_and(|(start, _)| self.residents.contains(&start)))
    }

    /// `by` is the call's name.
    pub fn free(&mut self, address: u64, by: &str) -> Result<()> {
        let Some(Block { home, bytes, .. }) = self.blocks.remove(&address) else { return Ok(()) };
        self.residents.remove(&address);
        self.frees.add(address..address + bytes, by);
        if matches!(home, Home::Pinned | Home::Managed) {
            self.wire.order("unmap", &[address, bytes])?;
        }
        Ok(())
    }

    pub fn holding(&self, address: u64) -> Option<(u64, &Block)> {
        let (&start, block) = self.blocks.range(..=address).next_back()?;
        (address - start < block.bytes).then_some((start, block))
    }

    /// Why a GPU would refuse these rows, in words that follow "a copy".
    pub fn objection(&self, rows: Rows, must_be_known: bool) -> Option<String> {
        let span = (rows.count - 1).saturating_mul(rows.pitch).saturating_add(rows.width);
        match self.holding(rows.address) {
            Some((start, block)) => {
                let offset = rows.address - start;
                let words = || {
                    format!("of {span} bytes at offset {offset} passes the end of its {}-byte allocation", block.bytes)
                };
                (span > block.bytes - offset).then(words)
            }
            None if rows.address == 0 => Some("has a null pointer".into()),
            None if (FIRST_ADDRESS..self.next_address).contains(&rows.address) => {
                Some("has a pointer that was freed, or is outside its allocation".into())
            }
            None => must_be_known.then(|| "has a host pointer where it needs a device's".into()),
        }
    }

    /// The range is inside one block, or in none.
    pub fn load(&mut self, address: u64, bytes: u64) -> Result<Vec<u8>> {
        if let Some(residence) = self.residence_of(address) {
            return Ok(residence.read(address, bytes)?);
        }
        match self.holding(address) {
            Some((start, block @ Block { home: Home::Device, .. })) => {
                Ok(block.contents[(address - start) as usize..][..bytes as usize].to_vec())
            }
            _ => self.wire.order("read", &[address, bytes])?.bytes(),
        }
    }

    pub fn store(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        if let Some(residence) = self.residence_of(address) {
            return Ok(residence.write(address, bytes)?);
        }
        let start = self.holding(address).map(|(start, _)| start);
        match start.and_then(|start| Some((start, self.blocks.get_mut(&start)?))) {
            Some((start, block @ Block { home: Home::Device, .. })) => {
                block.contents[(address - start) as usize..][..bytes.len()].copy_from_slice(bytes);
                block.is_written = true;
                Ok(())
            }
            _ => self.wire.order("write", &[address, bytes.len() as u64])?.put_raw(bytes),
        }
    }
}

impl Memory for Blocks {
    /// Programs that count from 1, or keep a halo, hold pointers a little outside their allocations.
    fn find(&self, pointer: u64) -> Option<Extent> {
        let is_ours = (FIRST_ADDRESS - GAP_BYTES..self.next_address).contains(&pointer);
        let slack = if is_ours { GAP_BYTES / 2 } else { 0 };
        let (&address, block) = self.blocks.range(..=pointer.saturating_add(slack)).next_back()?;
        let extent = Extent { address, bytes: block.bytes, is_written: block.is_written };
        (pointer <= address + block.bytes + slack).then_some(extent)
    }

    fn read(&mut self, extent: Extent) -> Result<Vec<u8>> {
        self.load(extent.address, extent.bytes)
    }
}
