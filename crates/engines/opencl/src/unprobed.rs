//! Runs the kernel as its author does: the source through the vendor's compiler, on real buffers and images.
//! Nothing guards it, so it is only for a launch that has run with no errors.

use std::{fs, ptr};

use lanewise_launch::{Argument, Image, Launch};
use lanewise_program::Program;
use lanewise_trace::{EngineError, Owner, Run, Unprobed};
use opencl3::kernel::{CL_KERNEL_ARG_ADDRESS_PRIVATE, Kernel};
use opencl3::memory::{
    self, CL_MEM_COPY_HOST_PTR, CL_MEM_OBJECT_IMAGE1D, CL_MEM_OBJECT_IMAGE1D_ARRAY, CL_MEM_OBJECT_IMAGE2D,
    CL_MEM_OBJECT_IMAGE2D_ARRAY, CL_MEM_OBJECT_IMAGE3D, CL_MEM_READ_WRITE, ClMem, Sampler,
};
use opencl3::types::{CL_BLOCKING, cl_image_desc, cl_image_format, cl_mem};

use crate::Device;
use crate::queue::{Buffer, Queue, failed};

/// The first of each run of OpenCL's constants, which go in the order of the `CLK_` bits.
const CL_ADDRESS_NONE: u32 = 0x1130;
const CL_FILTER_NEAREST: u32 = 0x1140;

/// A vendor's `printf` writes to this process's own output.
const QUIET_PRINTF: &str = "#undef printf\n#define printf(...) ((__VA_ARGS__), 0)\n";

/// The device's objects for one launch.
struct Objects<'a> {
    queue: &'a Queue,
    launch: &'a Launch,
    /// One for each allocation.
    buffers: Vec<Buffer>,
    parts: Vec<Buffer>,
    /// With the allocation that holds its pixels.
    images: Vec<(usize, Image, memory::Image)>,
    samplers: Vec<Sampler>,
}

fn refused(what: &str) -> EngineError {
    EngineError::Refused(format!("{what} cannot be given to the unprobed kernel"))
}

impl Objects<'_> {
    fn pointer(&mut self, address: u64) -> Result<cl_mem, EngineError> {
        if address == 0 {
            return Ok(ptr::null_mut());
        }
        let index = self.launch.allocation_at(address).ok_or_else(|| refused("a pointer to no buffer"))?;
        let whole = self.launch.allocations[index].addresses();
        if address == whole.start {
            return Ok(self.buffers[index].get());
        }
        let origin = (address - whole.start) as usize;
        let bytes = (whole.end - address) as usize;
        // SAFETY: the range is inside the buffer.
        let part = unsafe { self.buffers[index].create_sub_buffer(CL_MEM_READ_WRITE, origin, bytes) };
        self.parts.push(part.map_err(failed("point into a buffer"))?);
        Ok(self.parts[self.parts.len() - 1].get())
    }

    fn image(&mut self, type_name: &str, address: u64) -> Result<cl_mem, EngineError> {
        let allocation =
            |address| self.launch.allocation_at(address).map(|index| (index, &self.launch.allocations[index].bytes));
        let described = allocation(address).and_then(|(_, bytes)| Image::from_bytes(bytes));
        let found = described.and_then(|image| Some((image, allocation(image.pixels)?)));
        let (image, (index, pixels)) = found.ok_or_else(|| refused("an image with no descriptor"))?;
        let [width, height, depth] = image.size.map(|extent| extent as usize);
        if [width, height, depth].into_iter().try_fold(image.pixel_bytes as usize, usize::checked_mul)
            != Some(pixels.len())
        {
            return Err(refused("an image whose descriptor does not fit its pixels"));
        }
        let (image_type, image_array_size) = match type_name {
            "image1d_t" => (CL_MEM_OBJECT_IMAGE1D, 0),
            "image1d_array_t" => (CL_MEM_OBJECT_IMAGE1D_ARRAY, height),
            "image2d_t" => (CL_MEM_OBJECT_IMAGE2D, 0),
            "image2d_array_t" => (CL_MEM_OBJECT_IMAGE2D_ARRAY, depth),
            "image3d_t" => (CL_MEM_OBJECT_IMAGE3D, 0),
            other => return Err(refused(other)),
        };
        let format = cl_image_format { image_channel_order: image.order, image_channel_data_type: image.format };
        let description = cl_image_desc {
            image_type,
            image_width: width,
            image_height: height,
            image_depth: depth,
            image_array_size,
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: ptr::null_mut(),
        };
        let flags = CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR;
        let pixels = pixels.as_ptr().cast_mut().cast();
        // SAFETY: the pixels are as many as described, and the driver only reads them during the call.
        let made = unsafe { memory::Image::create(&self.queue.context, flags, &format, &description, pixels) };
        self.images.push((index, image, made.map_err(failed("make an image"))?));
        Ok(self.images[self.images.len() - 1].2.get())
    }

    fn set_argument(&mut self, kernel: &Kernel, index: u32, argument: &Argument) -> Result<(), EngineError> {
        let type_name = kernel.get_arg_type_name(index).map_err(failed("describe a parameter"))?;
        let is_value = kernel.get_arg_address_qualifier(index) == Ok(CL_KERNEL_ARG_ADDRESS_PRIVATE);
        let word = self.launch.pointer_in(index as usize, 0).unwrap_or(0);
        // SAFETY: the driver checks each size against the parameter's, and `self` keeps each object alive.
        let set = unsafe {
            match argument {
                Argument::Local { bytes } => kernel.set_arg_local_buffer(index, *bytes as usize),
                _ if type_name.starts_with("image") && type_name.ends_with("_t") => {
                    kernel.set_arg(index, &self.image(&type_name, word)?)
                }
                _ if type_name == "sampler_t" => {
                    let bits = word as u32;
                    let addressing = CL_ADDRESS_NONE + (bits >> 1 & 7);
                    let filter = CL_FILTER_NEAREST + (bits >> 5 & 1);
                    let sampler = Sampler::create(&self.queue.context, bits & 1, addressing, filter);
                    self.samplers.push(sampler.map_err(failed("make a sampler"))?);
                    kernel.set_arg(index, &self.samplers[self.samplers.len() - 1].get())
                }
                Argument::Bytes(bytes) if is_value => {
                    opencl3::kernel::set_kernel_arg(kernel.get(), index, bytes.len(), bytes.as_ptr().cast())
                        .map_err(Into::into)
                }
                Argument::Bytes(_) => kernel.set_arg(index, &self.pointer(word)?),
            }
        };
        set.map_err(failed("take an argument"))
    }

    fn contents(&self) -> Result<Vec<Vec<u8>>, EngineError> {
        let buffers = self.buffers.iter().zip(&self.launch.allocations);
        let mut contents: Vec<Vec<u8>> = buffers
            .map(|(buffer, allocation)| self.queue.read(buffer, 0..allocation.bytes.len()))
            .collect::<Result<_, _>>()?;
        for (index, image, object) in &self.images {
            let region = image.size.map(|extent| extent as usize);
            let into = contents[*index].as_mut_ptr().cast();
            // SAFETY: the image was made from as many bytes, and the call blocks.
            unsafe {
                self.queue.queue.enqueue_read_image(
                    object,
                    CL_BLOCKING,
                    [0; 3].as_ptr(),
                    region.as_ptr(),
                    0,
                    0,
                    into,
                    &[],
                )
            }
            .map_err(failed("give back an image"))?;
        }
        Ok(contents)
    }
}

fn build(queue: &Queue, program: &Program, kernel: &str) -> Result<Kernel, EngineError> {
    let unwritable = |error: std::io::Error| EngineError::Failed(format!("cannot copy the sources: {error}"));
    let folder = tempfile::tempdir().map_err(unwritable)?;
    for file in
        program.files.iter().filter(|file| file.is_source && !file.name.starts_with('/') && !file.name.contains("../"))
    {
        let path = folder.path().join(&file.name);
        fs::create_dir_all(path.parent().unwrap_or(folder.path())).map_err(unwritable)?;
        fs::write(path, file.text.as_deref().unwrap_or_default()).map_err(unwritable)?;
    }
    let (source, options) = lanewise_compile::opencl_vendor_build(program, folder.path())
        .map_err(|error| EngineError::Refused(error.to_string()))?;
    let quiet = if program.ptx.contains("vprintf") { QUIET_PRINTF } else { "" };
    queue.build(&format!("{quiet}{source}"), &format!("{options} -w -cl-kernel-arg-info"), kernel)
}

/// The bytes of each allocation after the run.
pub fn run_unprobed(program: &Program, launch: &Launch, device: &Device) -> Result<Vec<Vec<u8>>, EngineError> {
    if !launch.variables.is_empty() {
        return Err(refused("a value for a program's variable"));
    }
    if launch.is_uneven() {
        return Err(refused("a range that its work-groups do not divide"));
    }
    let queue = Queue::open(device)?;
    let kernel = build(&queue, program, &launch.kernel)?;
    let buffers =
        launch.allocations.iter().map(|allocation| queue.buffer(&allocation.bytes)).collect::<Result<_, _>>()?;
    let mut objects =
        Objects { queue: &queue, launch, buffers, parts: Vec::new(), images: Vec::new(), samplers: Vec::new() };
    (0..).zip(&launch.arguments).try_for_each(|(index, argument)| objects.set_argument(&kernel, index, argument))?;
    queue.launch(
        &kernel,
        &launch.global_offset[..launch.dimensions.clamp(1, 3) as usize],
        launch.grid.0,
        launch.block.0,
    )?;
    objects.contents()
}

/// A kernel that the vendor cannot build or run is not tried, which is never a match.
pub fn compare(run: &Run, launch: &Launch, program: &Program, device: &Device) -> Unprobed {
    let Ok(unprobed) = run_unprobed(program, launch, device) else { return Unprobed::NotTried };
    let mut differing = (0..).zip(&launch.allocations).zip(&unprobed).flat_map(|((index, allocation), unprobed)| {
        let after = run.layout.region_of(&Owner::Allocation(index)).and_then(|region| region.after.as_ref());
        let pairs = after.unwrap_or(&allocation.bytes).iter().zip(unprobed);
        allocation
            .addresses()
            .zip(pairs)
            .filter(|(_, (probed, unprobed))| probed != unprobed)
            .map(|(address, _)| address)
    });
    differing
        .next()
        .map_or(Unprobed::Same, |address| Unprobed::Differs { address, bytes: 1 + differing.count() as u64 })
}
