//! A context and its buffers. Copies have a stream of their own, so memory can be read while a kernel hangs.

use std::cell::{Cell, RefCell};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;
use cudarc::driver::result::{self, stream::StreamKind};
use cudarc::driver::sys;
use lanewise_trace::EngineError;

use super::Doing;
use crate::Target;

/// Making a context takes a good part of a second, so each is kept for the process's next run.
static WARM: Mutex<Vec<Context>> = Mutex::new(Vec::new());

static IS_SPENT: AtomicBool = AtomicBool::new(false);

/// Whether a kernel has deadlocked or crashed in this process. If so it should exit once it has handed its run over:
/// a deadlocked kernel holds the GPU until then, and after a crash the driver runs no other.
pub fn is_spent() -> bool {
    IS_SPENT.load(Ordering::Relaxed)
}

pub struct Context {
    pub target: Target,
    pub(super) ordinal: i32,
    pub(super) launches: sys::CUstream,
    /// Each with its PTX, the most recently used last.
    pub(super) modules: RefCell<Vec<(String, sys::CUmodule)>>,
    copies: sys::CUstream,
    raw: sys::CUcontext,
    pub(super) has_deep_stack: Cell<bool>,
    is_alive: Cell<bool>,
}

// SAFETY: the driver's handles belong to no thread, and `with` makes the context current before any use.
unsafe impl Send for Context {}

impl Context {
    /// One caller at a time has the GPUs.
    pub fn with<T>(ordinal: u32, work: impl FnOnce(&Self) -> Result<T, EngineError>) -> Result<T, EngineError> {
        let mut warm = WARM.lock().unwrap_or_else(PoisonError::into_inner);
        let context = match warm.iter().position(|context| context.ordinal == ordinal as i32) {
            Some(index) => warm.swap_remove(index),
            None => Self::new(ordinal as i32)?,
        };
        context.make_current()?;
        let result = work(&context);
        if context.is_alive() {
            warm.push(context);
        }
        result
    }

    pub fn make_current(&self) -> Result<(), EngineError> {
        // SAFETY: no context is ever destroyed.
        unsafe { result::ctx::set_current(self.raw) }.doing("use the GPU")
    }

    pub fn new(ordinal: i32) -> Result<Self, EngineError> {
        super::start()?;
        let device = result::device::get(ordinal).doing("find the GPU")?;
        let target = super::target(device)?;
        let mut raw = null_mut();
        // SAFETY: the pointer is to a live handle.
        unsafe { sys::cuCtxCreate_v2(&mut raw, 0, device) }.doing("open the GPU")?;
        let stream = || result::stream::create(StreamKind::NonBlocking).doing("make a stream");
        let launches = stream()?;
        let copies = stream()?;
        Ok(Self {
            target,
            ordinal,
            launches,
            copies,
            raw,
            modules: RefCell::default(),
            has_deep_stack: false.into(),
            is_alive: true.into(),
        })
    }

    pub(super) fn is_alive(&self) -> bool {
        self.is_alive.get()
    }

    /// Gives the context up, with all that it owns. The driver frees nothing under a kernel that waits for ever,
    /// and only the end of the process ends such a kernel. The next run makes another context.
    pub(super) fn abandon(&self) {
        self.is_alive.set(false);
        IS_SPENT.store(true, Ordering::Relaxed);
    }

    pub fn free_bytes(&self) -> Result<u64, EngineError> {
        Ok(result::mem_get_info().doing("measure the GPU's memory")?.0 as u64)
    }

    fn finish_copy(&self, begun: Result<(), result::DriverError>) -> Result<(), EngineError> {
        // SAFETY: the stream lives as long as the context.
        begun.and_then(|()| unsafe { result::stream::synchronize(self.copies) }).doing("copy memory")
    }

    pub fn write<T: Pod>(&self, address: u64, items: &[T]) -> Result<(), EngineError> {
        // SAFETY: the driver checks the device's range, and the copy ends before the borrow does.
        self.finish_copy(unsafe { result::memcpy_htod_async(address, items, self.copies) })
    }

    pub fn read<T: Pod>(&self, address: u64, count: u64) -> Result<Vec<T>, EngineError> {
        let mut items = bytemuck::zeroed_vec(count as usize);
        if count == 0 {
            return Ok(items);
        }
        // SAFETY: as for `write`.
        self.finish_copy(unsafe { result::memcpy_dtoh_async(&mut items, address, self.copies) })?;
        Ok(items)
    }

    pub(super) fn clear(&self, address: u64, bytes: u64) -> Result<(), EngineError> {
        // SAFETY: the driver checks the range.
        self.finish_copy(unsafe { result::memset_d8_async(address, 0, bytes as usize, self.copies) })
    }

    /// Its bytes are arbitrary. An empty buffer takes no memory.
    pub fn allocate(&self, bytes: u64) -> Result<Buffer<'_>, EngineError> {
        let address = match bytes {
            0 => 0,
            // SAFETY: the host never reads the memory but through a copy.
            _ => unsafe { result::malloc_sync(bytes as usize) }.doing(&format!("allocate {bytes} bytes"))?,
        };
        Ok(Buffer { context: self, address, bytes })
    }

    pub fn zeros(&self, bytes: u64) -> Result<Buffer<'_>, EngineError> {
        let buffer = self.allocate(bytes)?;
        if bytes > 0 {
            self.clear(buffer.address, bytes)?;
        }
        Ok(buffer)
    }
}

pub struct Buffer<'a> {
    context: &'a Context,
    pub address: u64,
    bytes: u64,
}

impl Buffer<'_> {
    /// Up to `count` items from the start.
    pub fn first<T: Pod>(&self, count: u64) -> Result<Vec<T>, EngineError> {
        self.context.read(self.address, count.min(self.bytes / size_of::<T>() as u64))
    }

    pub fn all<T: Pod>(&self) -> Result<Vec<T>, EngineError> {
        self.first(u64::MAX)
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        if self.bytes > 0 && self.context.is_alive() {
            // SAFETY: this is the allocation's one owner.
            unsafe { sys::cuMemFree_v2(self.address) };
        }
    }
}
