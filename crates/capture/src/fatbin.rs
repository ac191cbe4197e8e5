//! Finds the debuggable PTX in fat binaries. NVIDIA does not document their entries, so tests pin what nvcc writes.

use anyhow::{Context, Result};

const MAGIC: u64 = 0xba55_ed50;
const PTX: u64 = 1;
const HAS_DEBUG_INFORMATION: u64 = 0x2;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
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
    let (header, rest) = bytes.split_at_checked(field(bytes, offset, width) as usize).filter(|it| !it.0.is_empty())?;
    let (payload, rest) = rest.split_at_checked(field(header, 8, 8) as usize)?;
    *bytes = rest;
    Some(Entry { header, payload })
}

/// One for each source file that was compiled with `-G`, of the newest architecture that the device has.
pub fn debug_ptx(mut section: &[u8], capability: u32) -> Vec<Entry<'_>> {
    let mut found = Vec::new();
    while let Some(padding) = section.chunks(8).position(|word| field(word, 0, 4) == MAGIC) {
        section = &section[8 * padding..];
        let Some(Entry { mut payload, .. }) = take(&mut section, 6, 2) else { break };
        let entries = std::iter::from_fn(|| take(&mut payload, 4, 4));
        let is_debug =
            |it: &Entry| field(it.header, 0, 2) == PTX && field(it.header, 40, 8) & HAS_DEBUG_INFORMATION != 0;
        let fitting = entries.filter(|it| is_debug(it) && it.architecture() <= capability);
        found.extend(fitting.max_by_key(Entry::architecture));
    }
    found
}

impl Entry<'_> {
    fn architecture(&self) -> u32 {
        field(self.header, 28, 4) as u32
    }

    /// The source's path, as the compiler was given it.
    pub fn source(&self) -> String {
        let (start, length) = (field(self.header, 32, 4) as usize, field(self.header, 36, 4) as usize);
        String::from_utf8_lossy(self.header.get(start..start + length).unwrap_or_default()).into_owned()
    }

    pub fn text(&self) -> Result<String> {
        let (flags, room) = (field(self.header, 40, 8), field(self.header, 56, 8).min(MAX_PTX_BYTES) as usize);
        let packed = || self.payload.get(..field(self.header, 16, 4) as usize).context("its fat binary is damaged");
        let bytes = if flags & ZSTD != 0 {
            zstd::bulk::decompress(packed()?, room)?
        } else if flags & LZ4 != 0 {
            lz4_flex::block::decompress(packed()?, room)?
        } else {
            self.payload.to_vec()
        };
        Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned())
    }
}
