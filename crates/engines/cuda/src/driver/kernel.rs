//! Compiles PTX and launches it.

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;

use cudarc::driver::result::{self, event, function, module};
use cudarc::driver::sys::{self, CUfunction_attribute::*, CUjit_option::*, CUlimit::CU_LIMIT_STACK_SIZE};
use lanewise_launch::{Argument, Launch};
use lanewise_trace::EngineError;

use super::{Context, Doing};
use crate::Effort;

pub const KEPT_MODULES: usize = 24;
const LOG_BYTES: usize = 4096;
const PORTABLE_CLUSTER_BLOCKS: u64 = 8;
/// The driver's own default.
const USUAL_STACK_BYTES: u64 = 1024;

pub struct Kernel<'a> {
    context: &'a Context,
    module: sys::CUmodule,
    function: sys::CUfunction,
}

/// What a launch needs beyond its sizes and arguments.
#[derive(Clone, Copy)]
pub struct Shape {
    pub shared_bytes: u64,
    /// Where recursion keeps the driver from working it out.
    pub stack: Option<Stack>,
    pub is_cooperative: bool,
}

#[derive(Clone, Copy)]
pub struct Stack {
    /// The least that the entry's frame has. The driver counts a frame only in code that it has optimised.
    pub entry_bytes: u64,
    pub callees_bytes: u64,
}

fn c_string(text: &str) -> Result<CString, EngineError> {
    CString::new(text).map_err(|_| EngineError::Refused("the PTX holds a zero byte".into()))
}

fn compile(ptx: &str, effort: Effort) -> Result<sys::CUmodule, EngineError> {
    let ptx = c_string(ptx)?;
    let mut log = [0u8; LOG_BYTES];
    let mut module = null_mut();
    let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_GENERATE_DEBUG_INFO];
    let mut values = [
        log.as_mut_ptr().cast(),
        (LOG_BYTES - 1) as *mut c_void,
        usize::from(effort == Effort::KeepCalls) as *mut c_void,
    ];
    // SAFETY: there are three options and three values, and the log is longer than the driver is told.
    let loaded = unsafe {
        sys::cuModuleLoadDataEx(&mut module, ptx.as_ptr().cast(), 3, options.as_mut_ptr(), values.as_mut_ptr())
    };
    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
    loaded.doing("compile the kernel").map_err(|error| EngineError::Failed(format!("{error}\n{log}")))?;
    Ok(module)
}

impl Context {
    /// Compiles the text unless an earlier run did. Its variables keep whatever that run left in them.
    pub fn kernel(&self, ptx: String, entry: &str, effort: Effort) -> Result<Kernel<'_>, EngineError> {
        let mut modules = self.modules.borrow_mut();
        let module = match modules.iter().position(|(text, _)| *text == ptx) {
            Some(index) => modules.remove(index).1,
            None => compile(&ptx, effort)?,
        };
        modules.push((ptx, module));
        if modules.len() > KEPT_MODULES {
            // SAFETY: a run uses one kernel at a time, so nothing refers to the oldest.
            unsafe { module::unload(modules.remove(0).1) }.doing("unload a kernel")?;
        }
        // SAFETY: the module is loaded.
        let function = unsafe { module::get_function(module, c_string(entry)?) }.doing("find the kernel")?;
        Ok(Kernel { context: self, module, function })
    }
}

impl<'a> Kernel<'a> {
    pub fn variable(&self, name: &str) -> Result<u64, EngineError> {
        // SAFETY: the module is loaded.
        Ok(unsafe { module::get_global(self.module, c_string(name)?) }.doing(&format!("find `{name}`"))?.0)
    }

    /// Unloads it, so that the same text next starts with its variables' first values.
    pub fn forget(self) {
        if self.context.is_alive() {
            self.context.modules.borrow_mut().retain(|&(_, module)| module != self.module);
            // SAFETY: nothing else refers to the module now.
            unsafe { sys::cuModuleUnload(self.module) };
        }
    }

    fn make_room(&self, shape: Shape) -> Result<(), EngineError> {
        let shared = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let local = CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES;
        // SAFETY: the function's module is loaded.
        let frame_bytes = unsafe {
            function::set_function_attribute(self.function, shared, shape.shared_bytes as i32)
                .and_then(|()| function::get_function_attribute(self.function, local))
                .doing("give the kernel its shared memory")?
        };
        let whole = |stack: Stack| stack.entry_bytes.max(frame_bytes as u64) + stack.callees_bytes;
        let stack_bytes = shape.stack.map_or(USUAL_STACK_BYTES, whole) as usize;
        // A deep stack for every thread that the GPU can hold takes gigabytes, so it is not kept.
        if self.context.has_deep_stack.replace(shape.stack.is_some()) || shape.stack.is_some() {
            result::ctx::set_limit(CU_LIMIT_STACK_SIZE, stack_bytes).doing("give the kernel its stack")?;
        }
        Ok(())
    }

    /// The launch's arguments must fit the kernel, as `Target::admit` makes sure.
    pub fn launch(&self, launch: &Launch, shape: Shape) -> Result<Running<'a>, EngineError> {
        self.make_room(shape)?;
        if launch.cluster.count() > PORTABLE_CLUSTER_BLOCKS {
            // SAFETY: the function's module is loaded.
            unsafe {
                function::set_function_attribute(self.function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)
            }
            .doing("give the kernel its cluster")?;
        }
        let pointer = |argument: &Argument| match argument {
            Argument::Bytes(bytes) => bytes.as_ptr().cast_mut().cast(),
            Argument::Local { .. } => null_mut(),
        };
        let mut arguments: Vec<*mut c_void> = launch.arguments.iter().map(pointer).collect();
        let new_event = || event::create(sys::CUevent_flags::CU_EVENT_DEFAULT).doing("make an event");
        let begun = new_event()?;
        let ended = new_event()?;
        let mut running = Running { context: self.context, begun, ended, is_all_resident: shape.is_cooperative };
        let grid = launch.grid.0.into();
        let block = launch.block.0.into();
        let stream = self.context.launches;
        let mut start = |is_cooperative| {
            let start = if is_cooperative { result::launch_cooperative_kernel } else { result::launch_kernel };
            // SAFETY: each argument has its parameter's size, and the driver copies them before it returns.
            unsafe {
                event::record(begun, stream)?;
                start(self.function, grid, block, shape.shared_bytes as u32, stream, &mut arguments)?;
                event::record(ended, stream)
            }
        };
        let mut started = start(shape.is_cooperative);
        // Most kernels that name their grid only ask it for ranks, and can be of any size.
        if started.is_err_and(|error| error.0 == sys::CUresult::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE) {
            (started, running.is_all_resident) = (start(false), false);
        }
        started.doing("launch the kernel")?;
        Ok(running)
    }
}

/// Dropping it before the kernel has ended well abandons the context, so drop it before any memory of the launch.
pub struct Running<'a> {
    context: &'a Context,
    begun: sys::CUevent,
    ended: sys::CUevent,
    /// Whether every block is sure to be on the GPU at once.
    pub is_all_resident: bool,
}

impl Running<'_> {
    /// How long the kernel took, once it has ended.
    pub fn seconds(&self) -> Result<Option<f64>, EngineError> {
        // SAFETY: both events live as long as this does.
        match unsafe { event::query(self.ended).and_then(|()| event::elapsed(self.begun, self.ended)) } {
            Err(error) if error.0 == sys::CUresult::CUDA_ERROR_NOT_READY => Ok(None),
            other => Ok(Some(f64::from(other.doing("finish the kernel")?) / 1e3)),
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        // SAFETY: this owns both events. One that was never recorded counts as passed.
        unsafe {
            if event::query(self.ended).is_err() {
                return self.context.abandon();
            }
            sys::cuEventDestroy_v2(self.begun);
            sys::cuEventDestroy_v2(self.ended);
        }
    }
}
