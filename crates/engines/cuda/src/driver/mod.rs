//! The CUDA driver, behind safe types. No other module calls it, and none of it is called where it is absent.

mod context;
mod kernel;
mod mapping;

use cudarc::driver::{DriverError, result, sys};
use lanewise_trace::EngineError;

pub use self::context::{Buffer, Context, is_spent};
pub use self::kernel::{KEPT_MODULES, Kernel, Shape, Stack};
pub use self::mapping::Mapping;
use crate::Target;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device {
    /// The driver's number for it.
    pub ordinal: u32,
    pub name: String,
    /// 90 for `sm_90`.
    pub capability: u32,
    pub memory_bytes: u64,
}

/// Empty on a machine with no driver or no GPU.
pub fn devices() -> Vec<Device> {
    if start().is_err() {
        return Vec::new();
    }
    let describe = |ordinal: i32| {
        let device = result::device::get(ordinal).ok()?;
        Some(Device {
            ordinal: ordinal as u32,
            name: result::device::get_name(device).ok()?,
            capability: target(device).ok()?.capability,
            // SAFETY: the driver has just given this handle.
            memory_bytes: unsafe { result::device::total_mem(device) }.ok()? as u64,
        })
    };
    (0..result::device::get_count().unwrap_or(0)).filter_map(describe).collect()
}

fn start() -> Result<(), EngineError> {
    // SAFETY: this only tries to open the driver's library. Any other call panics without it.
    if !unsafe { sys::is_culib_present() } {
        return Err(EngineError::Unavailable("this machine has no NVIDIA driver".into()));
    }
    result::init().map_err(|error| EngineError::Unavailable(format!("the NVIDIA driver says: {}", words(error))))
}

fn target(device: sys::CUdevice) -> Result<Target, EngineError> {
    use sys::CUdevice_attribute::*;
    // SAFETY: the driver checks the handle.
    let attribute = |which| unsafe { result::device::get_attribute(device, which) }.doing("describe the GPU");
    let mut driver_version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&mut driver_version) }.doing("tell its version")?;
    let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    Ok(Target {
        capability: (10 * major + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?) as u32,
        driver_version: driver_version as u32,
        max_shared_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as u64,
        multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32,
    })
}

fn words(error: DriverError) -> String {
    error.error_string().map_or_else(|_| format!("{:?}", error.0), |text| text.to_string_lossy().into_owned())
}

trait Doing<T> {
    /// `what` completes "the driver could not".
    fn doing(self, what: &str) -> Result<T, EngineError>;
}

impl<T> Doing<T> for Result<T, DriverError> {
    fn doing(self, what: &str) -> Result<T, EngineError> {
        use sys::CUresult::*;
        self.map_err(|error| {
            let message = format!("the NVIDIA driver could not {what}: {}", words(error));
            match error.0 {
                CUDA_ERROR_OUT_OF_MEMORY => EngineError::Refused(message),
                _ => EngineError::Failed(message),
            }
        })
    }
}

impl Doing<()> for sys::CUresult {
    fn doing(self, what: &str) -> Result<(), EngineError> {
        self.result().doing(what)
    }
}
