//! The envelope of every file that lanewise keeps: a format's tag and version, then compressed postcard.

#![forbid(unsafe_code)]

mod frames;

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::frames::Packer;

const MAGIC: &[u8; 4] = b"LNWS";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this is not a lanewise {0} file")]
    OtherFormat(&'static str),
    #[error("this {name} file has format version {found}, and this lanewise reads version {known}")]
    OtherVersion { name: &'static str, found: u32, known: u32 },
    #[error("this {0} file is damaged: {1}")]
    Damaged(&'static str, String),
    #[error("this {0} file unpacks to more than {1} bytes")]
    TooLarge(&'static str, u64),
}

/// A value with a file format. Postcard has no field names, so any change of shape needs a new `VERSION`.
pub trait Stored: Serialize + DeserializeOwned {
    const NAME: &'static str;
    const VERSION: u32;

    /// Reads the unpacked bytes of an earlier version. `None` for a version that was never released.
    fn upgrade(_version: u32, _plain: &[u8]) -> Option<Result<Self, Error>> {
        None
    }

    /// Reads the unpacked bytes of this version.
    fn from_plain(plain: Vec<u8>) -> Result<Self, Error> {
        decode(Self::NAME, &plain)
    }

    fn to_bytes(&self) -> Vec<u8> {
        let pack = || -> Result<Vec<u8>, Box<dyn std::error::Error>> {
            let head = [MAGIC, Self::NAME.as_bytes(), b"\0", &Self::VERSION.to_le_bytes()].concat();
            Ok(postcard::to_io(self, Packer::new(head))?.finish()?)
        };
        pack().expect("postcard writes any value whose sequences have a length, and memory takes it")
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Self::from_bytes_within(bytes, u64::MAX)
    }

    /// For a file from outside, which may unpack to any size.
    fn from_bytes_within(bytes: &[u8], max_bytes: u64) -> Result<Self, Error> {
        let tag = [MAGIC, Self::NAME.as_bytes(), b"\0"].concat();
        let (version, packed) =
            bytes.strip_prefix(&tag[..]).and_then(<[u8]>::split_first_chunk).ok_or(Error::OtherFormat(Self::NAME))?;
        let found = u32::from_le_bytes(*version);
        let other_version = Error::OtherVersion { name: Self::NAME, found, known: Self::VERSION };
        if found > Self::VERSION {
            return Err(other_version);
        }
        let plain = frames::unpack(packed, max_bytes).map_err(|error| Error::Damaged(Self::NAME, error.to_string()))?;
        let plain = plain.ok_or(Error::TooLarge(Self::NAME, max_bytes))?;
        if found == Self::VERSION {
            return Self::from_plain(plain);
        }
        Self::upgrade(found, &plain).unwrap_or(Err(other_version))
    }
}

/// Reads unpacked bytes in the shape of `T`, which for [`Stored::upgrade`] is a released shape.
pub fn decode<T: DeserializeOwned>(name: &'static str, plain: &[u8]) -> Result<T, Error> {
    postcard::from_bytes(plain).map_err(|error| Error::Damaged(name, error.to_string()))
}

/// Bytes that are too many to copy as they are written or read.
#[derive(Serialize, Deserialize)]
pub struct Buffer<'a>(#[serde(serialize_with = "serde_bytes::serialize")] pub Cow<'a, [u8]>);

impl Stored for Buffer<'_> {
    const NAME: &'static str = "buffer";
    const VERSION: u32 = 1;

    fn from_plain(mut plain: Vec<u8>) -> Result<Self, Error> {
        let bytes: &[u8] =
            postcard::from_bytes(&plain).map_err(|error| Error::Damaged(Self::NAME, error.to_string()))?;
        let start = bytes.as_ptr().addr() - plain.as_ptr().addr();
        plain.truncate(start + bytes.len());
        plain.drain(..start);
        Ok(Self(plain.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Note<const V: u32>(String);

    impl<const V: u32> Stored for Note<V> {
        const NAME: &'static str = "note";
        const VERSION: u32 = V;
    }

    #[test]
    fn a_buffer_of_any_length_reads_back() {
        for length in [0, 1, 127, 128, 70_000] {
            let bytes: Vec<u8> = (0..length).map(|at| at as u8).collect();
            assert_eq!(Buffer::from_bytes(&Buffer(Cow::Borrowed(&bytes)).to_bytes()).unwrap().0, bytes);
        }
    }

    #[test]
    fn a_file_reads_back_or_says_why_not() {
        let mut bytes = Note::<1>("tile".into()).to_bytes();
        assert_eq!(Note::<1>::from_bytes(&bytes).unwrap(), Note("tile".into()));
        assert_eq!(
            Note::<2>::from_bytes(&bytes).unwrap_err().to_string(),
            "this note file has format version 1, and this lanewise reads version 2"
        );
        assert!(matches!(Note::<1>::from_bytes(b"LNWSrun\0"), Err(Error::OtherFormat("note"))));
        assert!(matches!(Note::<1>::from_bytes_within(&bytes, 4), Err(Error::TooLarge("note", 4))));
        let inside_the_text = bytes.len() - 6;
        bytes[inside_the_text] ^= 1;
        assert!(matches!(Note::<1>::from_bytes(&bytes), Err(Error::Damaged(..))));
    }
}
