//! lanewise's end of the line that `native/link.h` describes.

use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use lanewise_launch::Dim3;

pub struct Wire {
    from: BufReader<UnixStream>,
    to: BufWriter<UnixStream>,
}

impl Wire {
    /// Also gives the name of the library at the other end.
    pub fn open(stream: UnixStream) -> Result<(Self, String)> {
        let mut wire = Self { to: BufWriter::new(stream.try_clone()?), from: BufReader::new(stream) };
        let role = wire.text()?;
        Ok((wire, role))
    }

    /// `None` once the process has ended.
    pub fn call(&mut self) -> Result<Option<String>> {
        self.to.flush()?;
        (!self.from.fill_buf()?.is_empty()).then(|| self.text()).transpose()
    }

    /// Stays awake for the next call until then, since in a virtual machine waking a processor can take 0.1 ms.
    pub fn call_soon(&mut self, until: Instant) -> Result<Option<String>> {
        self.to.flush()?;
        let mut line = libc::pollfd { fd: self.to.get_ref().as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the pointer is to one live record.
        while self.from.buffer().is_empty() && Instant::now() < until && unsafe { libc::poll(&mut line, 1, 0) } == 0 {
            std::thread::yield_now();
        }
        self.call()
    }

    pub fn is_closed(&self) -> bool {
        let mut line = libc::pollfd { fd: self.to.get_ref().as_raw_fd(), events: libc::POLLRDHUP, revents: 0 };
        // SAFETY: the pointer is to one live record.
        unsafe { libc::poll(&mut line, 1, 0) > 0 }
    }

    pub fn word(&mut self) -> Result<u64> {
        let mut bytes = [0; 8];
        self.to.flush()?;
        self.from.read_exact(&mut bytes)?;
        Ok(u64::from_le_bytes(bytes))
    }

    pub fn words<const N: usize>(&mut self) -> Result<[u64; N]> {
        let mut words = [0; N];
        for word in &mut words {
            *word = self.word()?;
        }
        Ok(words)
    }

    pub fn size(&mut self) -> Result<Dim3> {
        Ok(Dim3(self.words()?.map(|word| word as u32)))
    }

    pub fn bytes(&mut self) -> Result<Vec<u8>> {
        let length = self.word()?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length as usize).with_context(|| format!("there is no room for {length} bytes"))?;
        if (&mut self.from).take(length).read_to_end(&mut bytes)? as u64 != length {
            return Err(std::io::Error::from(std::io::ErrorKind::UnexpectedEof).into());
        }
        Ok(bytes)
    }

    pub fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).into_owned())
    }

    pub fn path(&mut self) -> Result<PathBuf> {
        Ok(<std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(self.bytes()?).into())
    }

    /// A count, then that many items.
    pub fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.word()?).map(|_| item(self)).collect()
    }

    pub fn order(&mut self, name: &str, words: &[u64]) -> Result<&mut Self> {
        self.put_bytes(name.as_bytes())?;
        words.iter().try_for_each(|word| self.to.write_all(&word.to_le_bytes()))?;
        Ok(self)
    }

    /// Ends a call, with its results.
    pub fn done(&mut self, results: &[u64]) -> Result<()> {
        self.order("done", results).map(drop)
    }

    pub fn put_raw(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.to.write_all(bytes)?)
    }

    pub fn put_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.put_raw(&(bytes.len() as u64).to_le_bytes())?;
        self.put_raw(bytes)
    }
}
