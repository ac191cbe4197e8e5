//! Copies an enqueued launch. The kernel's own parameter types say which arguments are handles.
//! Buffers have no addresses that OpenCL reveals, so they are given some; shared virtual memory keeps its own.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use lanewise_launch::{Argument, Dim3, Image, Launch};
use lanewise_program::Language;
use lanewise_ptx::Space;
use lanewise_symbols::KernelParameter;

use super::objects::{Answers, Objects, Question, SetArgument};
use crate::copy::gather::{Extent, Memory, extent_at, gather, words};
use crate::copy::kernel::Kernel;
use crate::shared::Shared;
use crate::wire::Wire;

const DEVICE_NAME: Question = [3, 0x102b];
const QUEUE_DEVICE: Question = [12, 0x1091];
const MEMORY_TYPE: Question = [20, 0x1100];
const MEMORY_SIZE: Question = [20, 0x1102];
const MEMORY_PARENT: Question = [20, 0x1107];
const MEMORY_OFFSET: Question = [20, 0x1108];
const IMAGE_FORMAT: Question = [21, 0x1110];
const IMAGE_PIXEL_BYTES: Question = [21, 0x1111];
const IMAGE_SIZES: [Question; 4] = [[21, 0x1114], [21, 0x1115], [21, 0x1116], [21, 0x1117]];
const SAMPLER_MODES: [Question; 3] = [[25, 0x1152], [25, 0x1153], [25, 0x1154]];
const KERNEL_PROGRAM: Question = [39, 0x1194];

const IMAGE_2D_ARRAY: u64 = 0x10f3;
const IMAGE_1D_ARRAY: u64 = 0x10f5;
const ADDRESS_NONE: u64 = 0x1130;
const FILTER_LINEAR: u64 = 0x1141;

const FIRST_ADDRESS: u64 = 0x4000_0000_0000;
const GAP_BYTES: u64 = 1 << 32;
/// Where the application leaves the size of a work-group to the driver, which never tells its choice.
const CHOSEN_GROUP_ITEMS: u64 = 256;

pub struct Enqueued<'a> {
    pub shared: &'a Shared<'a>,
    pub objects: &'a mut Objects,
    pub wire: &'a mut Wire,
    pub name: &'a str,
    pub queue: u64,
    pub kernel: u64,
    pub axes: u64,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    /// Zeros when the application gave none.
    pub local: [u64; 3],
    /// Whether the application has events that it is yet to set.
    pub may_be_held_up: bool,
}

fn fetch(wire: &mut Wire, order: &str, object: u64, bytes: u64, [x, y, z]: [u64; 3]) -> Result<Vec<u8>> {
    let status = wire.order(order, &[object, bytes, x, y, z])?.word()? as i32;
    let bytes = wire.bytes()?;
    ensure!(status == 0, "OpenCL answered {status} when lanewise asked for its {order}");
    Ok(bytes)
}

fn ask(wire: &mut Wire, answers: &mut Answers, object: u64, question @ [entry, what]: Question) -> Result<u64> {
    if let Some(&known) = answers.get(&(object, question)) {
        return Ok(known);
    }
    let bytes = fetch(wire, "info", object, 8, [entry, what, 0])?;
    let answer = bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
    Ok(*answers.entry((object, question)).or_insert(answer))
}

impl Enqueued<'_> {
    pub fn kernel(&mut self) -> Result<Arc<Kernel>> {
        let host = self.shared.host;
        let Objects { programs, targets, answers, .. } = &mut *self.objects;
        let source = programs.get_mut(&ask(self.wire, answers, self.kernel, KERNEL_PROGRAM)?).context(
            "its program was made from a binary or from SPIR-V, and has no source\n\
             help: switch off the application's cache of built kernels",
        )?;
        let mut target = Arc::default();
        if !source.is_compiled() {
            let device = ask(self.wire, answers, self.queue, QUEUE_DEVICE)?;
            let name = fetch(self.wire, "info", device, 1024, [DEVICE_NAME[0], DEVICE_NAME[1], 0])?;
            let name = String::from_utf8_lossy(&name).trim_end_matches('\0').trim().to_owned();
            if !targets.contains_key(&name) {
                host.progress(Some(&format!("asking {name} for its macros")));
                targets.insert(name.clone(), host.target(Language::OpenCl, Some(&name))?.into());
            }
            target = targets[&name].clone();
        }
        source.kernel(self.name, &target, host)
    }

    /// Waits for all that comes before the launch, and gives OpenCL's status.
    pub fn settle(&mut self) -> Result<i32> {
        let status = self.wire.order("settle", &[0; 5])?.word()? as i32;
        self.wire.bytes().map(|_| status)
    }

    pub fn copy(&mut self, kernel: &Kernel, max_bytes: u64) -> Result<Launch> {
        let (grid, block) = self.shape()?;
        let mut launch = kernel.launch(grid, block, self.shared.options.fuel);
        launch.dimensions = self.axes as u32;
        launch.global_offset = self.offset;
        launch.shortfall = [0, 1, 2].map(|axis| (launch.global_size(axis) - self.global[axis]) as u32);
        self.take_sub_group(kernel, &mut launch);
        if let Some(variable) = kernel
            .variables
            .iter()
            .find(|variable| variable.space == Space::Global && !variable.name.contains(['$', '.']))
        {
            self.shared.warn(&format!(
                "OpenCL cannot read the program-scope variable `{}`, so {} is replayed with its initial value",
                variable.name, self.name
            ));
        }
        let set = self.objects.arguments.get(&self.kernel).cloned().unwrap_or_default();
        let sizes = self.objects.allocations.clone();
        let wire = &mut *self.wire;
        let answers = &mut self.objects.answers;
        let mut memory = Placed { wire, answers, sizes, contents: HashMap::new(), buffers: HashMap::new() };
        let parameters =
            &kernel.compiled.symbols.kernel(kernel.symbol()).context("it has no debug information")?.parameters;
        for (index, parameter) in (0..).zip(parameters) {
            let set = set.get(&index).with_context(|| format!("the application never set `{}`", parameter.name))?;
            launch.arguments.push(memory.argument(parameter, set)?);
        }
        gather(kernel, &mut launch, &mut memory, max_bytes)?;
        Ok(launch)
    }

    /// The device is asked only where the answer can matter, since one with no sub-groups may not survive the question.
    fn take_sub_group(&mut self, kernel: &Kernel, launch: &mut Launch) {
        let mut texts =
            kernel.compiled.program.files.iter().filter(|file| file.is_user).filter_map(|file| file.text.as_deref());
        if !texts.any(|text| text.contains("sub_group")) {
            return;
        }
        let answer = fetch(self.wire, "sub-group", self.kernel, 8, launch.block.0.map(u64::from)).unwrap_or_default();
        match words(&answer).next().map(|size| size as u32) {
            Some(size) if Launch::SUB_GROUP_SIZES.contains(&size) => launch.sub_group = size,
            size => self.shared.warn(&format!(
                "the device's sub-groups have {} work-items, and {} is replayed with {}",
                size.map_or("an unknown number of".into(), |size| size.to_string()),
                self.name,
                launch.sub_group
            )),
        }
    }

    fn shape(&mut self) -> Result<(Dim3, Dim3)> {
        let global = self.global;
        let mut local = self.local;
        if local == [0; 3] {
            let required = fetch(self.wire, "required-group", self.kernel, 24, [0; 3])?;
            local.iter_mut().zip(words(&required)).for_each(|(size, required)| *size = required);
        }
        if local == [0; 3] {
            let mut room = CHOSEN_GROUP_ITEMS;
            local = global.map(|items| {
                let size = (1..=room).rev().find(|&size| items.is_multiple_of(size)).unwrap_or(1);
                room /= size;
                size
            });
        }
        let is_possible = local.iter().all(|size| (1..=u32::MAX.into()).contains(size));
        ensure!(is_possible, "no device runs work-groups of {local:?}");
        let groups = [0, 1, 2].map(|axis| global[axis].div_ceil(local[axis]));
        ensure!(
            groups.iter().all(|&count| count <= u32::MAX.into()),
            "its range of {global:?} has too many work-groups"
        );
        let narrow = |sizes: [u64; 3]| Dim3(sizes.map(|size| size as u32));
        Ok((narrow(groups), narrow(local)))
    }
}

enum Contents {
    Buffer(u64),
    Image(u64, [u64; 3]),
    Descriptor(Image),
}

struct Placed<'a> {
    wire: &'a mut Wire,
    answers: &'a mut Answers,
    sizes: BTreeMap<u64, u64>,
    /// By address. Shared virtual memory has none.
    contents: HashMap<u64, Contents>,
    /// The address that each memory object was given.
    buffers: HashMap<u64, u64>,
}

impl Placed<'_> {
    fn ask(&mut self, object: u64, question: Question) -> Result<u64> {
        ask(self.wire, self.answers, object, question)
    }

    fn argument(&mut self, parameter: &KernelParameter, set: &SetArgument) -> Result<Argument> {
        if parameter.pointee == Some(Space::Shared) {
            return Ok(Argument::Local { bytes: set.bytes.try_into()? });
        }
        let Some(pointee) = parameter.ty.pointee().filter(|_| !set.is_shared).map(ToString::to_string) else {
            return Ok(Argument::Bytes(set.value.clone()));
        };
        let bits = match (words(&set.value).next().unwrap_or(0), pointee.strip_prefix("opencl_")) {
            (0, _) => 0,
            (buffer, None) => self.buffer(buffer)?,
            (sampler, Some("sampler_t")) => {
                let [normalized, addressing, filter] = SAMPLER_MODES.map(|question| self.ask(sampler, question));
                normalized? | (addressing? - ADDRESS_NONE) << 1 | if filter? == FILTER_LINEAR { 0x20 } else { 0x10 }
            }
            (image, Some(name)) if name.starts_with("image") => self.image(image)?,
            (_, Some(name)) => bail!("`{}` is a {name}, which lanewise cannot copy", parameter.name),
        };
        Ok(Argument::Bytes(bits.to_le_bytes().into()))
    }

    fn place(&mut self, bytes: u64, contents: Contents) -> u64 {
        let last_end = self.contents.keys().map(|address| address + self.sizes[address]).max();
        let address = last_end.map_or(FIRST_ADDRESS, |end| end.next_multiple_of(GAP_BYTES) + GAP_BYTES);
        self.sizes.insert(address, bytes);
        self.contents.insert(address, contents);
        address
    }

    /// Sub-buffers of one buffer point into one allocation, so they overlap as they did.
    fn buffer(&mut self, handle: u64) -> Result<u64> {
        let (whole, offset) = match self.ask(handle, MEMORY_PARENT)? {
            0 => (handle, 0),
            parent => (parent, self.ask(handle, MEMORY_OFFSET)?),
        };
        if !self.buffers.contains_key(&whole) {
            let bytes = self.ask(whole, MEMORY_SIZE)?;
            let address = self.place(bytes, Contents::Buffer(whole));
            self.buffers.insert(whole, address);
        }
        Ok(self.buffers[&whole] + offset)
    }

    fn image(&mut self, handle: u64) -> Result<u64> {
        if let Some(&address) = self.buffers.get(&handle) {
            return Ok(address);
        }
        let [width, height, depth, layers] = IMAGE_SIZES.map(|question| self.ask(handle, question));
        let size = match self.ask(handle, MEMORY_TYPE)? {
            IMAGE_1D_ARRAY => [width?, layers?, 1],
            IMAGE_2D_ARRAY => [width?, height?, layers?],
            _ => [width?, height?.max(1), depth?.max(1)],
        };
        let format = self.ask(handle, IMAGE_FORMAT)?;
        let pixel_bytes = self.ask(handle, IMAGE_PIXEL_BYTES)?;
        let image = Image {
            pixels: self.place(size.iter().product::<u64>() * pixel_bytes, Contents::Image(handle, size)),
            size: size.map(|extent| extent as u32),
            order: format as u32,
            format: (format >> 32) as u32,
            pixel_bytes: pixel_bytes as u32,
            sampler: [0; 3],
        };
        let address = self.place(image.to_bytes().len() as u64, Contents::Descriptor(image));
        self.buffers.insert(handle, address);
        Ok(address)
    }
}

impl Memory for Placed<'_> {
    fn find(&self, pointer: u64) -> Option<Extent> {
        extent_at(&self.sizes, pointer)
    }

    fn read(&mut self, Extent { address, bytes, .. }: Extent) -> Result<Vec<u8>> {
        match self.contents.get(&address) {
            Some(&Contents::Buffer(handle)) => fetch(self.wire, "buffer", handle, bytes, [0; 3]),
            Some(&Contents::Image(handle, size)) => fetch(self.wire, "image", handle, bytes, size),
            Some(Contents::Descriptor(image)) => Ok(image.to_bytes()),
            None => fetch(self.wire, "shared", address, bytes, [0; 3]),
        }
    }
}
