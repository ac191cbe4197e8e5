//! The host's OpenCL devices, and what their compilers define. The loader is opened only when these are first asked for.

use std::sync::Mutex;

use lanewise_trace::EngineError;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU};
use serde::{Deserialize, Serialize};

use crate::queue::Queue;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    /// Its place among [`devices`].
    pub index: usize,
    pub name: String,
    pub platform: String,
    /// `OpenCL 3.0 CUDA`
    pub version: String,
    pub is_gpu: bool,
    pub memory_bytes: u64,
}

/// What a source must be compiled with, for its `#if`s to take the branches that they take on the device.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dialect {
    /// With OpenCL 3.0's optional features.
    pub extensions: Vec<String>,
    /// `NAME=VALUE`
    pub macros: Vec<String>,
}

/// No call lists a compiler's macros, so it is asked about those that kernels test to tell devices apart.
const TELLING_MACROS: &str = "__OPENCL_VERSION__ __IMAGE_SUPPORT__ __EMBEDDED_PROFILE__ FP_FAST_FMA FP_FAST_FMAF \
    FP_FAST_FMA_HALF FP_ILOGB0 FP_ILOGBNAN __NV_CL_C_VERSION __NVPTX__ __CUDA_ARCH__ __AMD__ __AMDGCN__ __AMDGPU__ __GPU__ __CPU__ \
    __AMDGCN_WAVEFRONT_SIZE __APPLE__ __SPIR__ __SPIR64__ __SPIRV__ __x86_64__ __aarch64__ __SSE2__ __AVX__ __AVX2__ \
    __AVX512F__ __ARM_NEON POCL_DEVICE_ADDRESS_BITS";

pub(crate) fn handles() -> Vec<(Device, opencl3::device::Device)> {
    // PoCL crashes when two threads are the first to ask at once.
    static ASKING: Mutex<()> = Mutex::new(());
    let _alone = ASKING.lock();
    let mut found = Vec::new();
    for platform in opencl3::platform::get_platforms().unwrap_or_default() {
        for handle in platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default() {
            let handle = opencl3::device::Device::new(handle);
            if handle.available() == Ok(true) && handle.compiler_available() == Ok(true) {
                let device = Device {
                    index: 0,
                    name: handle.name().unwrap_or_default().trim().to_owned(),
                    platform: platform.name().unwrap_or_default().trim().to_owned(),
                    version: handle.version().unwrap_or_default().trim().to_owned(),
                    is_gpu: handle.dev_type().is_ok_and(|kind| kind & CL_DEVICE_TYPE_GPU != 0),
                    memory_bytes: handle.global_mem_size().unwrap_or(0),
                };
                found.push((device, handle));
            }
        }
    }
    found.sort_by_key(|(device, _)| !device.is_gpu);
    found.iter_mut().enumerate().for_each(|(index, (device, _))| device.index = index);
    found
}

/// GPUs first. Empty on a host with no OpenCL loader.
pub fn devices() -> Vec<Device> {
    handles().into_iter().map(|(device, _)| device).collect()
}

/// Runs the vendor's compiler, and a kernel.
pub fn dialect(device: &Device) -> Result<Dialect, EngineError> {
    const ROOM: usize = 4096;
    let queue = Queue::open(device)?;
    let tell = |name| format!("#ifdef {name}\n\"{name}=\" VALUE({name}) \"\\n\"\n#endif\n");
    let source = format!(
        "#define TEXT(x) #x\n#define VALUE(x) TEXT(x)\nconstant char told[] = \"\"\n{};\n\
         kernel void tell(global char *to) {{ for (uint at = 0; at < sizeof told && at < {ROOM}; ++at) to[at] = told[at]; }}",
        TELLING_MACROS.split(' ').map(tell).collect::<String>()
    );
    let kernel = queue.build(&source, "", "tell")?;
    let told = queue.buffer(&[0; ROOM])?;
    queue.launch_with(&kernel, &[&told], &[], [1; 3], [1; 3])?;
    let told = queue.read::<u8>(&told, 0..ROOM)?;
    let macros = String::from_utf8_lossy(&told).trim_end_matches('\0').lines().map(str::to_owned).collect();

    let extensions = queue.device.extensions().unwrap_or_default();
    let features = queue.device.opencl_c_features().unwrap_or_default().into_iter();
    let features =
        features.map(|feature| feature.name.iter().take_while(|&&c| c != 0).map(|&c| char::from(c)).collect());
    Ok(Dialect { extensions: extensions.split_whitespace().map(str::to_owned).chain(features).collect(), macros })
}
