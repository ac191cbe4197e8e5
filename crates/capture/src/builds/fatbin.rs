//! Finds the PTX and the machine code in fat binaries. NVIDIA does not document their entries, so tests pin what nvcc writes.

use anyhow::{Context, Result};

const MAGIC: u64 = 0xba55_ed50;
const PTX: u64 = 1;
const HAS_DEBUG_INFORMATION: u64 = 0x2;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const FOR_ONE_ARCHITECTURE: u64 = 0x10_0000;
const MAX_PTX_BYTES: u64 = 1 << 30;

pub struct Entry<'a> {
    header: &'a [u8],
    payload: &'a [u8],
}

fn field(bytes: &[u8], offset: usize, width: usize) -> u64 {
    bytes
        .get(offset..offset + width)
        .unwrap_or_default()
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// Splits off a record whose header gives its own length at `offset`, and its payload's at 8.
fn take<'a>(bytes: &mut &'a [u8], offset: usize, width: usize) -> Option<Entry<'a>> {
    let (header, rest) =
        bytes.split_at_checked(field(bytes, offset, width) as usize).filter(|parts| !parts.0.is_empty())?;
    let (payload, rest) = rest.split_at_checked(field(header, 8, 8) as usize)?;
    *bytes = rest;
    Some(Entry { header, payload })
}

/// For each source file, its entries.
fn by_source(mut section: &[u8]) -> Vec<Vec<Entry<'_>>> {
    let mut found = Vec::new();
    while let Some(padding) = section.chunks(8).position(|word| field(word, 0, 4) == MAGIC) {
        section = &section[8 * padding..];
        let Some(Entry { mut payload, .. }) = take(&mut section, 6, 2) else { break };
        found.push(std::iter::from_fn(|| take(&mut payload, 4, 4)).collect());
    }
    found
}

/// One for each source file that was compiled with `-G`, of the newest architecture that the device has.
pub fn debug_ptx(section: &[u8], capability: u32) -> Vec<Entry<'_>> {
    let fits = |entry: &Entry| {
        entry.is_ptx() && entry.flags() & HAS_DEBUG_INFORMATION != 0 && entry.architecture() <= capability
    };
    by_source(section)
        .into_iter()
        .filter_map(|all| all.into_iter().filter(fits).max_by_key(Entry::architecture))
        .collect()
}

/// For each source file, its code of the newest architecture that the device has. PTX comes first, where there is any.
pub fn images(section: &[u8], capability: u32) -> Vec<Entry<'_>> {
    let best = |all: Vec<_>| {
        let fitting = all.into_iter().filter(|entry: &Entry| entry.architecture() <= capability);
        fitting.max_by_key(|entry| (entry.architecture(), entry.is_ptx()))
    };
    let mut images: Vec<Entry> = by_source(section).into_iter().filter_map(best).collect();
    images.sort_by_key(|image| std::cmp::Reverse((image.is_ptx(), image.payload.len())));
    images
}

/// The architecture that all of the code is for, if there is just one.
pub fn only_architecture(section: &[u8]) -> Option<u32> {
    let mut all = by_source(section).into_iter().flatten().map(|entry| entry.architecture());
    let first = all.next()?;
    all.all(|other| other == first).then_some(first)
}

impl Entry<'_> {
    fn architecture(&self) -> u32 {
        field(self.header, 28, 4) as u32
    }

    fn flags(&self) -> u64 {
        field(self.header, 40, 8)
    }

    pub fn is_ptx(&self) -> bool {
        field(self.header, 0, 2) == PTX
    }

    /// As `-arch` takes it: `sm_90a`.
    pub fn target(&self) -> String {
        format!("sm_{}{}", self.architecture(), if self.flags() & FOR_ONE_ARCHITECTURE != 0 { "a" } else { "" })
    }

    /// The source's path, as the compiler was given it.
    pub fn source(&self) -> String {
        let start = field(self.header, 32, 4) as usize;
        let length = field(self.header, 36, 4) as usize;
        String::from_utf8_lossy(self.header.get(start..start + length).unwrap_or_default()).into_owned()
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        let room = field(self.header, 56, 8).min(MAX_PTX_BYTES) as usize;
        let packed = || self.payload.get(..field(self.header, 16, 4) as usize).context("its fat binary is damaged");
        Ok(if self.flags() & ZSTD != 0 {
            zstd::bulk::decompress(packed()?, room)?
        } else if self.flags() & LZ4 != 0 {
            lz4_flex::block::decompress(packed()?, room)?
        } else {
            self.payload.to_vec()
        })
    }

    pub fn text(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end_matches('\0').to_owned())
    }
}
