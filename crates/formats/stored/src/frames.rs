//! Compresses in zstd frames that stand alone, so that every core can work on one file. Any zstd reader takes them
//! as one stream.

use std::io::{self, Read, Write};

use rayon::prelude::*;
use zstd::zstd_safe::{compress_bound, find_frame_compressed_size, get_frame_content_size};

const FRAME_BYTES: usize = 4 << 20;
const LEVEL: i32 = 1;

/// Few, so that a question which needs the same threads is not kept waiting.
fn frames_at_once() -> usize {
    2 * rayon::current_num_threads()
}

pub struct Packer {
    packed: Vec<u8>,
    /// Less than a frame.
    pending: Vec<u8>,
}

fn pack_frame(plain: &[u8], frame: &mut Vec<u8>) -> io::Result<()> {
    let mut compressor = zstd::bulk::Compressor::new(LEVEL)?;
    compressor.include_checksum(true)?;
    compressor.compress_to_buffer(plain, frame).map(drop)
}

impl Packer {
    /// The frames will follow `head`.
    pub fn new(head: Vec<u8>) -> Self {
        Self { packed: head, pending: Vec::new() }
    }

    fn pack_pending(&mut self) -> io::Result<()> {
        let mut frame = Vec::with_capacity(compress_bound(self.pending.len()));
        pack_frame(&self.pending, &mut frame)?;
        self.pending.clear();
        self.packed.extend(frame);
        Ok(())
    }

    fn pack_in_parallel(&mut self, plain: &[u8]) -> io::Result<()> {
        let mut frames: Vec<Vec<u8>> =
            (0..frames_at_once()).map(|_| Vec::with_capacity(compress_bound(FRAME_BYTES))).collect();
        for batch in plain.chunks(FRAME_BYTES * frames.len()) {
            batch.par_chunks(FRAME_BYTES).zip(&mut frames).try_for_each(|(plain, frame)| pack_frame(plain, frame))?;
            frames.iter_mut().for_each(|frame| self.packed.append(frame));
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<Vec<u8>> {
        self.pack_pending().map(|()| self.packed)
    }
}

impl Write for Packer {
    fn write(&mut self, plain: &[u8]) -> io::Result<usize> {
        if self.pending.len() + plain.len() > FRAME_BYTES {
            self.pack_pending()?;
        }
        if plain.len() > FRAME_BYTES {
            self.pack_in_parallel(plain)?;
        } else {
            self.pending.extend_from_slice(plain);
        }
        Ok(plain.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Each frame with its unpacked size. `None` for the one long frame that earlier releases wrote.
fn sized_frames(mut packed: &[u8]) -> Option<Vec<(&[u8], usize)>> {
    let mut frames = Vec::new();
    while !packed.is_empty() {
        let frame = packed.split_off(..find_frame_compressed_size(packed).ok()?)?;
        let size = get_frame_content_size(frame).ok()?.filter(|&size| size <= FRAME_BYTES as u64)?;
        frames.push((frame, size as usize));
    }
    Some(frames)
}

/// `None` if it is more than `max_bytes`.
pub fn unpack(packed: &[u8], max_bytes: u64) -> io::Result<Option<Vec<u8>>> {
    let Some(frames) = sized_frames(packed) else {
        let mut plain = Vec::new();
        let size = zstd::Decoder::new(packed)?.take(max_bytes.saturating_add(1)).read_to_end(&mut plain)?;
        return Ok((size as u64 <= max_bytes).then_some(plain));
    };
    let size: usize = frames.iter().map(|(_, size)| size).sum();
    if size as u64 > max_bytes {
        return Ok(None);
    }
    let mut plain = vec![0; size];
    let mut rest = &mut plain[..];
    let mut pairs: Vec<(&[u8], &mut [u8])> =
        frames.into_iter().map(|(frame, size)| (frame, rest.split_off_mut(..size).unwrap_or_default())).collect();
    let unpack_frame =
        |(frame, plain): &mut (&[u8], &mut [u8])| zstd::bulk::decompress_to_buffer(frame, plain).map(drop);
    // Most files are this small, and a command that reads them may never need threads.
    if size <= FRAME_BYTES {
        pairs.iter_mut().try_for_each(unpack_frame)?;
    } else {
        pairs.chunks_mut(frames_at_once()).try_for_each(|batch| batch.par_iter_mut().try_for_each(unpack_frame))?;
    }
    Ok(Some(plain))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(n_bytes: usize) -> Vec<u8> {
        (0u32..).flat_map(u32::to_le_bytes).take(n_bytes).collect()
    }

    #[test]
    fn writes_of_any_sizes_read_back_as_one_stream() {
        let sizes = [3, FRAME_BYTES, 1, (2 * frames_at_once().min(2) + 1) * FRAME_BYTES + 5, 0, 9];
        let plain = numbers(sizes.iter().sum());
        let mut packer = Packer::new(Vec::new());
        let mut rest = &plain[..];
        sizes.iter().for_each(|&size| packer.write_all(rest.split_off(..size).unwrap()).unwrap());
        let mut packed = packer.finish().unwrap();
        assert!(zstd::decode_all(&packed[..]).unwrap() == plain);
        assert!(unpack(&packed, plain.len() as u64 - 1).unwrap().is_none());
        assert!(unpack(&packed, plain.len() as u64).unwrap() == Some(plain));
        let middle = packed.len() / 2;
        packed[middle] ^= 1;
        assert!(unpack(&packed, u64::MAX).is_err());
    }

    #[test]
    fn one_long_frame_reads_back_within_its_limit() {
        let plain = numbers(FRAME_BYTES + 1);
        let packed = zstd::encode_all(&plain[..], LEVEL).unwrap();
        assert!(unpack(&packed, FRAME_BYTES as u64).unwrap().is_none());
        assert!(unpack(&packed, u64::MAX).unwrap() == Some(plain));
    }
}
