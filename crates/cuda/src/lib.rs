//! Runs a plan on an NVIDIA GPU.

use cudarc::driver::{result, sys};
use lanewise_trace::{EngineError, Job, Run};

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
    // SAFETY: this only tries to open the driver's library.
    if !unsafe { sys::is_culib_present() } || result::init().is_err() {
        return Vec::new();
    }
    let describe = |ordinal| {
        use sys::CUdevice_attribute::*;
        let device = result::device::get(ordinal).ok()?;
        // SAFETY: the driver has just given this handle.
        let attribute = |which| unsafe { result::device::get_attribute(device, which) }.ok();
        let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        Some(Device {
            ordinal: ordinal as u32,
            name: result::device::get_name(device).ok()?,
            capability: (10 * major + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?) as u32,
            // SAFETY: as above.
            memory_bytes: unsafe { result::device::total_mem(device) }.ok()? as u64,
        })
    };
    (0..result::device::get_count().unwrap_or(0)).filter_map(describe).collect()
}

pub fn run(_job: Job, device: &Device) -> Result<Run, EngineError> {
    Err(EngineError::Unavailable(format!("this build cannot run kernels on {}", device.name)))
}
