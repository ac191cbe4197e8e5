//! The OpenCL calls that the engine makes. Each blocks until it is done, and each failure says what was tried.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

use lanewise_trace::EngineError;
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::error_codes::ClError;
use opencl3::kernel::Kernel;
use opencl3::memory::{CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use crate::Device;

pub type Buffer = opencl3::memory::Buffer<u8>;

pub struct Queue {
    pub device: opencl3::device::Device,
    pub queue: CommandQueue,
    pub context: Arc<Context>,
}

/// By the device's index. A vendor may load its whole library of builtins for each context, so a process keeps its own.
static CONTEXTS: Mutex<BTreeMap<usize, Arc<Context>>> = Mutex::new(BTreeMap::new());

pub fn failed(what: &str) -> impl Fn(ClError) -> EngineError {
    move |error| EngineError::Failed(format!("the OpenCL device could not {what}: {error}"))
}

impl Queue {
    pub fn open(wanted: &Device) -> Result<Self, EngineError> {
        let found =
            crate::device::handles().into_iter().nth(wanted.index).filter(|(device, _)| device.name == wanted.name);
        let gone = || EngineError::Unavailable(format!("the OpenCL device {} is no longer here", wanted.name));
        let (_, device) = found.ok_or_else(gone)?;
        let context = match CONTEXTS.lock().unwrap_or_else(PoisonError::into_inner).entry(wanted.index) {
            Entry::Occupied(open) => open.get().clone(),
            Entry::Vacant(place) => {
                place.insert(Context::from_device(&device).map_err(failed("be opened"))?.into()).clone()
            }
        };
        let queue =
            CommandQueue::create_default(&context, CL_QUEUE_PROFILING_ENABLE).map_err(failed("make a queue"))?;
        Ok(Self { device, queue, context })
    }

    pub fn build(&self, source: &str, options: &str, kernel: &str) -> Result<Kernel, EngineError> {
        let program = Program::create_and_build_from_source(&self.context, source, options)
            .map_err(|log| EngineError::Failed(format!("the OpenCL device's compiler failed: {log:.4000}")))?;
        Kernel::create(&program, kernel).map_err(failed("find the kernel"))
    }

    pub fn max_buffer_bytes(&self) -> u64 {
        self.device.max_mem_alloc_size().unwrap_or(u64::MAX)
    }

    /// OpenCL has no empty buffer, so one with no bytes gets one.
    pub fn buffer(&self, bytes: &[u8]) -> Result<Buffer, EngineError> {
        if bytes.is_empty() {
            return self.unwritten_buffer(0);
        }
        let flags = CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR;
        // SAFETY: the driver only reads the bytes, and only during the call.
        unsafe { Buffer::create(&self.context, flags, bytes.len(), bytes.as_ptr().cast_mut().cast()) }
            .map_err(failed("allocate memory"))
    }

    pub fn unwritten_buffer(&self, bytes: usize) -> Result<Buffer, EngineError> {
        // SAFETY: no host memory is named.
        unsafe { Buffer::create(&self.context, CL_MEM_READ_WRITE, bytes.max(1), ptr::null_mut()) }
            .map_err(failed("allocate memory"))
    }

    pub fn write(&self, buffer: &mut Buffer, offset: usize, bytes: &[u8]) -> Result<(), EngineError> {
        if !bytes.is_empty() {
            // SAFETY: the call blocks, and the driver checks the range.
            unsafe { self.queue.enqueue_write_buffer(buffer, CL_BLOCKING, offset, bytes, &[]) }
                .map_err(failed("take the launch's memory"))?;
        }
        Ok(())
    }

    /// `range` counts elements.
    pub fn read<T: bytemuck::Pod>(&self, buffer: &Buffer, range: Range<usize>) -> Result<Vec<T>, EngineError> {
        let mut elements = vec![T::zeroed(); range.len()];
        if !range.is_empty() {
            let offset = range.start * size_of::<T>();
            let bytes = bytemuck::cast_slice_mut(&mut elements);
            // SAFETY: the call blocks, and the driver checks the range.
            unsafe { self.queue.enqueue_read_buffer(buffer, CL_BLOCKING, offset, bytes, &[]) }
                .map_err(failed("give back its memory"))?;
        }
        Ok(elements)
    }

    /// For a kernel whose parameters are buffers, and then `local` arrays.
    pub fn launch_with(
        &self,
        kernel: &Kernel,
        buffers: &[&Buffer],
        local_bytes: &[u64],
        groups: [u32; 3],
        group: [u32; 3],
    ) -> Result<f64, EngineError> {
        for (index, buffer) in (0..).zip(buffers) {
            // SAFETY: the parameter is a pointer, and the buffer outlives the launch.
            unsafe { kernel.set_arg(index, &buffer.get()) }.map_err(failed("take an argument"))?;
        }
        for (index, &bytes) in (buffers.len() as u32..).zip(local_bytes) {
            // SAFETY: the parameter is a `local` pointer.
            unsafe { kernel.set_arg_local_buffer(index, bytes as usize) }.map_err(failed("give local memory"))?;
        }
        self.launch(kernel, &[0; 3], groups, group)
    }

    /// Has as many dimensions as `offset`. Gives the kernel's time in seconds.
    pub fn launch(
        &self,
        kernel: &Kernel,
        offset: &[u64],
        groups: [u32; 3],
        group: [u32; 3],
    ) -> Result<f64, EngineError> {
        let offset: Vec<usize> = offset.iter().take(3).map(|&along| along as usize).collect();
        let local = group.map(|along| along as usize);
        let global: [usize; 3] = std::array::from_fn(|axis| groups[axis] as usize * local[axis]);
        // SAFETY: each array has an entry for each dimension.
        let event = unsafe {
            let dimensions = offset.len() as u32;
            let offset = offset.as_ptr();
            self.queue.enqueue_nd_range_kernel(kernel.get(), dimensions, offset, global.as_ptr(), local.as_ptr(), &[])
        };
        let event = event.map_err(failed("start the kernel"))?;
        event.wait().map_err(failed("finish the kernel"))?;
        let nanoseconds =
            event.profiling_command_end().unwrap_or(0).saturating_sub(event.profiling_command_start().unwrap_or(0));
        Ok(nanoseconds as f64 / 1e9)
    }
}
