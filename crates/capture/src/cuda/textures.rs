//! Copies a built program's texture and surface objects. Handles keep their values, and lanewise's sampler finds a descriptor by its
//! handle, so a handle may be anywhere in a launch.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use lanewise_launch::{Allocation, Image, Launch};
use lanewise_symbols::{Scalar, Type};

use super::device::Device;
use crate::copy::gather::{Extent, Memory, ensure_fits, holds};
use crate::copy::kernel::Kernel;

/// As `lanewise_compile`'s `texture.cu` looks for them.
const DESCRIPTORS: [u64; 2] = [0x3c00_0000_0000, 0x3c80_0000_0000];
const DESCRIPTOR_STEP: u64 = 256;
const PIXELS_BYTES: u64 = 1 << 39;
const PIXELS: [u64; 2] = [0x3d00_0000_0000, 0x3d00_0000_0000 + PIXELS_BYTES];
const GAP_BYTES: u64 = 1 << 20;

/// `CUresourcetype`
const ARRAY: u64 = 0;
const LINEAR: u64 = 2;
const PITCHED: u64 = 3;
/// Of an array.
const LAYERED: u64 = 1;
/// Of a texture.
const READS_INTEGERS: u64 = 1;
const NORMALIZED: u64 = 2;
const SRGB: u64 = 0x10;

/// Each `CUarray_format`, its element, and OpenCL's names for it when read as it is and as a fraction.
const FORMATS: [(u64, Scalar, [&str; 2]); 8] = [
    (0x01, Scalar::U8, ["unsigned_int8", "unorm_int8"]),
    (0x02, Scalar::U16, ["unsigned_int16", "unorm_int16"]),
    (0x03, Scalar::U32, ["unsigned_int32"; 2]),
    (0x08, Scalar::I8, ["signed_int8", "snorm_int8"]),
    (0x09, Scalar::I16, ["signed_int16", "snorm_int16"]),
    (0x0a, Scalar::I32, ["signed_int32"; 2]),
    (0x10, Scalar::F16, ["half_float"; 2]),
    (0x20, Scalar::F32, ["float"; 2]),
];

/// In the driver's own numbers.
struct Texture {
    kind: u64,
    /// An array's handle, or an address.
    source: u64,
    pitch: u64,
    /// Zero for an axis that it lacks. A linear texture's width is in bytes.
    size: [u64; 3],
    format: u64,
    channels: u64,
    array_flags: u64,
    addressing: [u64; 3],
    filter: u64,
    flags: u64,
    has_border_or_view: bool,
}

/// The driver numbers the two kinds of handle apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    Texture,
    Surface,
}

impl Use {
    fn noun(self) -> &'static str {
        ["texture", "surface"][self as usize]
    }

    pub fn is_in(self, kernel: &Kernel) -> bool {
        kernel.reaches(&format!("__lanewise_{}", self.noun()))
    }
}

/// For an allocation of a launch that was made here. A descriptor is only ever read, as a texture is.
pub fn use_at(address: u64) -> Option<Use> {
    let is_made_here = (DESCRIPTORS[0]..PIXELS[1] + PIXELS_BYTES).contains(&address);
    is_made_here.then_some(if address < PIXELS[1] { Use::Texture } else { Use::Surface })
}

/// By context, use and handle.
#[derive(Default)]
pub struct Textures(BTreeMap<(u64, Use, u64), Texture>);

impl Textures {
    pub fn add(&mut self, usage: Use, words: [u64; 18]) {
        let [context, handle, kind, source, pitch, x, y, z, format, channels, array_flags, rest @ ..] = words;
        let [s, t, r, filter, flags, border, view] = rest;
        let size = [x, y, z];
        let addressing = [s, t, r];
        let has_border_or_view = border | view != 0;
        self.0.insert(
            (context, usage, handle),
            Texture {
                kind,
                source,
                pitch,
                size,
                format,
                channels,
                array_flags,
                addressing,
                filter,
                flags,
                has_border_or_view,
            },
        );
    }

    pub fn remove(&mut self, context: u64, usage: Use, handle: u64) {
        self.0.remove(&(context, usage, handle));
    }

    pub fn remove_all_of(&mut self, array: u64) {
        self.0.retain(|_, texture| (texture.kind, texture.source) != (ARRAY, array));
    }

    /// Each texture whose handle the launch holds gets a packed copy of its pixels, and a descriptor.
    pub fn add_to(
        &self,
        launch: &mut Launch,
        context: u64,
        kernel: &Kernel,
        device: &mut Device,
        max_bytes: u64,
    ) -> Result<()> {
        let is_live =
            |texture: &Texture| ![LINEAR, PITCHED].contains(&texture.kind) || device.find(texture.source).is_some();
        let uses = [Use::Texture, Use::Surface].into_iter().filter(|usage| usage.is_in(kernel));
        let made = uses.flat_map(|usage| self.0.range((context, usage, 0)..(context, usage, 1 << 32)));
        let held: Vec<_> =
            made.filter(|((.., handle), texture)| is_live(texture) && holds(launch, |word| word == *handle)).collect();
        let mut next_addresses = PIXELS;
        for (&(_, usage, handle), texture) in held {
            let address = next_addresses[usage as usize];
            let room = device.find(texture.source).map_or(0, |extent| extent.address + extent.bytes - texture.source);
            let (image, scalar) = texture.describe(address, room)?;
            let bytes = image.size.iter().fold(image.pixel_bytes.into(), |bytes: u64, &size| bytes * u64::from(size));
            ensure_fits(
                launch.allocations.iter().map(|allocation| allocation.bytes.len() as u64).sum::<u64>() + bytes,
                max_bytes,
            )?;
            let axes = image.size.iter().rev().map(|&size| u64::from(size)).chain([texture.channels]);
            let pixels = Allocation {
                name: format!("{}{handle}", usage.noun()),
                address,
                bytes: texture.pixels(&image, device)?,
                is_written: true,
                element: Some(Type::from(scalar).to_string()),
                shape: axes.filter(|&length| length > 1).collect(),
            };
            let descriptor = Allocation {
                name: format!("{}{handle}.descriptor", usage.noun()),
                address: DESCRIPTORS[usage as usize] + handle * DESCRIPTOR_STEP,
                bytes: image.to_bytes(),
                is_written: true,
                element: None,
                shape: Vec::new(),
            };
            launch.allocations.extend([pixels, descriptor]);
            next_addresses[usage as usize] = (address + bytes).next_multiple_of(GAP_BYTES) + GAP_BYTES;
        }
        launch.allocations.sort_by_key(|allocation| allocation.address);
        Ok(())
    }
}

impl Texture {
    /// A linear texture may claim more bytes than the `room` that is left in its allocation, and the driver lets it.
    fn describe(&self, pixels: u64, room: u64) -> Result<(Image, Scalar)> {
        let lacks = |what| format!("it reads a texture with {what}, which lanewise's sampler lacks");
        ensure!([ARRAY, LINEAR, PITCHED].contains(&self.kind), lacks("mipmaps"));
        ensure!(!self.has_border_or_view && self.flags & SRGB == 0, lacks("a border colour, a view or sRGB"));
        let &(_, scalar, names) =
            FORMATS.iter().find(|known| known.0 == self.format).context(lacks("a packed format"))?;
        let size = match self.size {
            [bytes, ..] if self.kind == LINEAR => [bytes.min(room) / (scalar.bytes() * self.channels).max(1), 1, 1],
            [width, 0, layers] if self.array_flags & LAYERED != 0 => [width, layers, 1],
            size => size,
        };
        let order = match self.channels {
            1 => "r",
            2 => "rg",
            _ => "rgba",
        };
        let format = names[usize::from(self.flags & READS_INTEGERS == 0)];
        let image = Image::named(order, format, size.map(|length| length.max(1) as u32)).expect("names of OpenCL's");
        let is_normalized = self.flags & NORMALIZED != 0;
        // Without normalized coordinates the hardware clamps where it is asked to wrap or mirror.
        let addressing = if is_normalized { [6, 2, 8, 4] } else { [2, 2, 2, 4] };
        let filter = if self.filter == 0 { 0x10 } else { 0x20 };
        let sampler = self.addressing.map(|mode| addressing[mode as usize % 4] | filter | u32::from(is_normalized));
        Ok((Image { pixels, sampler, ..image }, scalar))
    }

    fn pixels(&self, image: &Image, device: &mut Device) -> Result<Vec<u8>> {
        let row_bytes = u64::from(image.size[0]) * u64::from(image.pixel_bytes);
        let rows = self.size[1].max(1);
        if self.kind == ARRAY {
            let order = [self.source, row_bytes, rows, self.size[2].max(1)];
            let status = device.wire.order("array", &order)?.word()?;
            let pixels = device.wire.bytes()?;
            ensure!(status == 0, "one of its textures cannot be read: CUDA error {status}");
            return Ok(pixels);
        }
        let pitch = if self.kind == PITCHED { self.pitch } else { row_bytes };
        let padded =
            device.read(Extent { address: self.source, bytes: (rows - 1) * pitch + row_bytes, is_written: true })?;
        Ok(padded.chunks(pitch as usize).flat_map(|row| &row[..row_bytes as usize]).copied().collect())
    }
}
