//! Files named by the hash of their bytes. One is there whole or not at all, and is checked on every read.
//! Every method blocks.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use lanewise_launch::Launch;
use lanewise_stored::Stored;
use serde::{Deserialize, Serialize};

use super::SplitLaunch;
use crate::problem::{Problem, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, sqlx::Type)]
#[sqlx(transparent)]
pub struct Hash(pub String);

#[derive(Clone)]
pub struct Blobs(pub(super) PathBuf);

/// A snapshot's table, as the JSON that the API gives.
#[derive(Serialize, Deserialize)]
pub struct TableFile {
    pub json: String,
}

impl Stored for TableFile {
    const NAME: &'static str = "table";
    const VERSION: u32 = 1;
}

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::Hasher::new().update_rayon(bytes).finalize().to_string())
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
        let split = SplitLaunch::of(launch, |bytes| self.put(bytes))?;
        Ok((self.put(&split.to_bytes())?, split.buffers.into_values().collect()))
    }

    pub fn launch(&self, hash: &Hash) -> Result<Launch> {
        self.load::<SplitLaunch>(hash)?.join(|hash| self.load(hash))
    }
}
