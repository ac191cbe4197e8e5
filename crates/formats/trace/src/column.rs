//! Runs of words that are compressed on disk, and unpacked only when first read.

use std::sync::OnceLock;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Request;

/// A run this long is unpacked in a few milliseconds, whatever the size of the trace.
const CHUNK_WORDS: usize = 1 << 18;
const SAMPLE_WORDS: usize = 1 << 11;
/// A path is the longest run, and no longer than its stream.
const MAX_UNPACKED_BYTES: u64 = 4 * Request::MAX_THREAD_WORDS;

#[derive(Debug, Default)]
pub struct Packed {
    bytes: OnceLock<Vec<u8>>,
    words: OnceLock<Vec<u32>>,
}

fn compress(words: &[u32], as_differences: bool) -> Vec<u8> {
    let differences = || words.iter().scan(0, |last, &word| Some(word.wrapping_sub(std::mem::replace(last, word))));
    let words = if as_differences { &differences().collect::<Vec<_>>() } else { words };
    let mut bytes = zstd::bulk::compress(bytemuck::cast_slice(words), 1).expect("compressing in memory does not fail");
    bytes.push(as_differences.into());
    bytes
}

impl Packed {
    pub fn new(words: Vec<u32>) -> Self {
        Self { bytes: OnceLock::new(), words: words.into() }
    }

    /// How large it says that it is, which is also the most that it can unpack to.
    pub fn unpacked_bytes(&self) -> u64 {
        let declared = zstd::zstd_safe::get_frame_content_size(self.bytes());
        declared.ok().flatten().unwrap_or(0).min(MAX_UNPACKED_BYTES)
    }

    /// Empty if the bytes are damaged, which the file's checksum rules out beforehand.
    pub fn words(&self) -> &[u32] {
        self.words.get_or_init(|| {
            let Some((&as_differences, packed)) = self.bytes.get().and_then(|bytes| bytes.split_last()) else {
                return Vec::new();
            };
            let bytes = zstd::bulk::decompress(packed, self.unpacked_bytes() as usize).unwrap_or_default();
            let mut words: Vec<u32> = bytemuck::pod_collect_to_vec(&bytes);
            if as_differences != 0 {
                for index in 1..words.len() {
                    words[index] = words[index].wrapping_add(words[index - 1]);
                }
            }
            words
        })
    }

    /// Counters and addresses shrink as differences, while floats and paths do not. A sample decides.
    pub fn bytes(&self) -> &[u8] {
        self.bytes.get_or_init(|| {
            let words = self.words();
            let sample = &words[..words.len().min(SAMPLE_WORDS)];
            compress(words, compress(sample, true).len() < compress(sample, false).len())
        })
    }
}

impl Serialize for Packed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.bytes())
    }
}

impl<'de> Deserialize<'de> for Packed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes: Vec<u8> = serde_bytes::deserialize(deserializer)?;
        Ok(Self { bytes: bytes.into(), words: OnceLock::new() })
    }
}

/// One word of one slot, for every pass of every thread.
///
/// The passes are cut into bands, each a chunk of its own that holds those passes of all threads. A table at one
/// moment reads about the same pass in every thread, and so unpacks one chunk.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Column {
    passes_per_band: u32,
    bands: Vec<Band>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Band {
    /// Where each thread's words end.
    ends: Packed,
    words: Packed,
}

impl Column {
    pub fn new(threads: &[&[u32]]) -> Self {
        let n_active = threads.iter().filter(|words| !words.is_empty()).count();
        let per_band = (CHUNK_WORDS / n_active.max(1)).max(1);
        let longest = threads.iter().map(|words| words.len()).max().unwrap_or(0);
        let band = |first: usize| {
            let mut ends = Vec::with_capacity(threads.len());
            let mut words = Vec::new();
            for own in threads {
                words.extend_from_slice(&own[first.min(own.len())..(first + per_band).min(own.len())]);
                ends.push(words.len() as u32);
            }
            Band { ends: Packed::new(ends), words: Packed::new(words) }
        };
        Self { passes_per_band: per_band as u32, bands: (0..longest).step_by(per_band).map(band).collect() }
    }

    pub fn get(&self, thread: u32, pass: u32) -> Option<u32> {
        let band = self.bands.get(pass.checked_div(self.passes_per_band)? as usize)?;
        let ends = band.ends.words();
        let start = thread.checked_sub(1).map_or(Some(&0), |before| ends.get(before as usize))?;
        let index = start.checked_add(pass % self.passes_per_band)?;
        if index < *ends.get(thread as usize)? { band.words.words().get(index as usize).copied() } else { None }
    }

    pub fn unpacked_bytes(&self) -> u64 {
        self.bands.iter().map(|band| band.ends.unpacked_bytes() + band.words.unpacked_bytes()).sum()
    }

    /// Compresses now, on the caller's thread, what serializing would compress later on one.
    pub fn pack(&self) {
        for band in &self.bands {
            band.words.bytes();
        }
    }
}
