//! Files named by the hash of their bytes. One is there whole or not at all, and is checked on every read.
//! Every method blocks.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use lanewise_launch::Launch;
use lanewise_launch::upgrade::Launch2;
use lanewise_stored::Stored;
use serde::{Deserialize, Serialize};

use crate::problem::{Problem, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, sqlx::Type)]
#[sqlx(transparent)]
pub struct Hash(pub String);

#[derive(Clone)]
pub struct Blobs(pub(super) PathBuf);

/// A smaller allocation is not worth a file and its two syncs.
const MIN_BUFFER_BYTES: usize = 64 << 10;

/// A launch whose large allocations are empty, and the file that has each one's bytes, by its index.
#[derive(Serialize, Deserialize)]
struct SplitLaunch<L = Launch> {
    launch: L,
    buffers: BTreeMap<usize, Hash>,
}

#[derive(Serialize, Deserialize)]
struct Buffer(#[serde(with = "serde_bytes")] Vec<u8>);

/// A snapshot's table, as the JSON that the API gives.
#[derive(Serialize, Deserialize)]
pub struct TableFile {
    pub json: String,
}

impl Stored for TableFile {
    const NAME: &'static str = "table";
    const VERSION: u32 = 1;
}

impl Stored for SplitLaunch {
    const NAME: &'static str = "split launch";
    const VERSION: u32 = Launch::VERSION;

    fn upgrade(version: u32, plain: &[u8]) -> Option<Result<Self, lanewise_stored::Error>> {
        let old = (version == 2).then(|| lanewise_stored::decode::<SplitLaunch<Launch2>>(Self::NAME, plain))?;
        Some(old.map(|old| Self { launch: old.launch.into(), buffers: old.buffers }))
    }
}

impl Stored for Buffer {
    const NAME: &'static str = "buffer";
    const VERSION: u32 = 1;
}

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).to_string())
    }
}

impl Blobs {
    /// Writes even over an existing file, which mends a damaged one and tells the collector that it is new.
    pub fn put(&self, bytes: &[u8]) -> Result<Hash> {
        let hash = Hash::of(bytes);
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(self.0.join(&hash.0)).map_err(std::io::Error::from)?;
        File::open(&self.0)?.sync_all()?;
        Ok(hash)
    }

    pub fn get(&self, hash: &Hash) -> Result<Vec<u8>> {
        let lost = |how: &str| {
            Problem::internal(format!(
                "this session's file blobs/{} {how}\nhelp: restore it from a backup, or make the session again",
                hash.0
            ))
        };
        let bytes = fs::read(self.0.join(&hash.0)).map_err(|error| lost(&format!("cannot be read ({error})")))?;
        if Hash::of(&bytes) == *hash { Ok(bytes) } else { Err(lost("is damaged")) }
    }

    pub fn load<T: Stored>(&self, hash: &Hash) -> Result<T> {
        T::from_bytes(&self.get(hash)?).map_err(Problem::internal)
    }

    /// Also gives the files of its large allocations, which launches with equal ones share.
    pub fn put_launch(&self, launch: &Launch) -> Result<(Hash, Vec<Hash>)> {
        let mut split = SplitLaunch { launch: launch.clone(), buffers: BTreeMap::new() };
        for (index, allocation) in split.launch.allocations.iter_mut().enumerate() {
            if allocation.bytes.len() >= MIN_BUFFER_BYTES {
                let buffer = Buffer(std::mem::take(&mut allocation.bytes));
                split.buffers.insert(index, self.put(&buffer.to_bytes())?);
            }
        }
        Ok((self.put(&split.to_bytes())?, split.buffers.into_values().collect()))
    }

    pub fn launch(&self, hash: &Hash) -> Result<Launch> {
        let SplitLaunch { mut launch, buffers } = self.load(hash)?;
        for (index, allocation) in launch.allocations.iter_mut().enumerate() {
            if let Some(hash) = buffers.get(&index) {
                allocation.bytes = self.load::<Buffer>(hash)?.0;
            }
        }
        Ok(launch)
    }
}
