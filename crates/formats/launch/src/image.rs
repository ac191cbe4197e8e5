//! OpenCL's images and samplers, and CUDA's texture objects. An image is two ordinary allocations, its pixels and a
//! descriptor of them, and the kernel's handle is the descriptor's address. A sampler is its `CLK_` bits.

use lanewise_symbols::{Scalar, Type};
use serde_json::{Map, Value, json};

use crate::Launch;

/// OpenCL's name, number and channel count for each order.
pub(crate) const ORDERS: [(&str, (u32, u32)); 11] = [
    ("r", (0x10b0, 1)),
    ("a", (0x10b1, 1)),
    ("rg", (0x10b2, 2)),
    ("ra", (0x10b3, 2)),
    ("rgba", (0x10b5, 4)),
    ("bgra", (0x10b6, 4)),
    ("argb", (0x10b7, 4)),
    ("intensity", (0x10b8, 1)),
    ("luminance", (0x10b9, 1)),
    ("depth", (0x10bd, 1)),
    ("abgr", (0x10c3, 4)),
];

pub(crate) const FORMATS: [(&str, (u32, Scalar)); 12] = [
    ("snorm_int8", (0x10d0, Scalar::I8)),
    ("snorm_int16", (0x10d1, Scalar::I16)),
    ("unorm_int8", (0x10d2, Scalar::U8)),
    ("unorm_int16", (0x10d3, Scalar::U16)),
    ("signed_int8", (0x10d7, Scalar::I8)),
    ("signed_int16", (0x10d8, Scalar::I16)),
    ("signed_int32", (0x10d9, Scalar::I32)),
    ("unsigned_int8", (0x10da, Scalar::U8)),
    ("unsigned_int16", (0x10db, Scalar::U16)),
    ("unsigned_int32", (0x10dc, Scalar::U32)),
    ("half_float", (0x10dd, Scalar::F16)),
    ("float", (0x10de, Scalar::F32)),
];

pub(crate) const ADDRESSING: [(&str, u32); 5] =
    [("clamp", 4), ("none", 0), ("clamp_to_edge", 2), ("repeat", 6), ("mirrored_repeat", 8)];
/// CUDA's `clamp` is OpenCL's `clamp_to_edge`.
pub(crate) const TEXTURE_ADDRESSING: [(&str, u32); 4] = [("clamp", 2), ("border", 4), ("wrap", 6), ("mirror", 8)];
pub(crate) const FILTERS: [(&str, u32); 3] = [("nearest", 0x10), ("point", 0x10), ("linear", 0x20)];

pub(crate) const IMAGE_KEYS: [&str; 6] = ["width", "height", "depth", "layers", "order", "format"];
/// How the name of a descriptor's allocation ends.
pub(crate) const DESCRIPTOR: &str = ".descriptor";

/// What the compiler's sampling library reads, field for field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    /// The address of the pixels, which are packed with x fastest.
    pub pixels: u64,
    /// An array's layers are the axis after its last. Unused axes are 1.
    pub size: [u32; 3],
    /// `cl_channel_order`
    pub order: u32,
    /// `cl_channel_type`
    pub format: u32,
    pub pixel_bytes: u32,
    /// A texture object's own sampler, for each axis.
    pub sampler: [u32; 3],
}

impl Image {
    /// From OpenCL's names for an order and a format. It has no pixels yet.
    pub fn named(order: &str, format: &str, size: [u32; 3]) -> Option<Self> {
        let &(_, (order, channels)) = ORDERS.iter().find(|(name, _)| *name == order)?;
        let &(_, (format, scalar)) = FORMATS.iter().find(|(name, _)| *name == format)?;
        Some(Self { pixels: 0, size, order, format, pixel_bytes: channels * scalar.bytes() as u32, sampler: [0; 3] })
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let words = self.size.into_iter().chain([self.order, self.format, self.pixel_bytes]).chain(self.sampler);
        self.pixels.to_le_bytes().into_iter().chain(words.flat_map(u32::to_le_bytes)).collect()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (pixels, rest) = bytes.split_first_chunk()?;
        let words: Vec<u32> = rest.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        let [x, y, z, order, format, pixel_bytes, s, t, r] = words[..] else { return None };
        Some(Self {
            pixels: u64::from_le_bytes(*pixels),
            size: [x, y, z],
            order,
            format,
            pixel_bytes,
            sampler: [s, t, r],
        })
    }
}

impl Launch {
    fn image(&self, handle: u64) -> Option<Image> {
        let descriptor = &self.allocations[self.allocation_at(handle)?];
        descriptor.name.ends_with(DESCRIPTOR).then(|| Image::from_bytes(&descriptor.bytes))?
    }

    /// The address of the pixels, if `handle` is an image's or a texture's.
    pub fn pixels_of(&self, handle: u64) -> Option<u64> {
        Some(self.image(handle)?.pixels)
    }

    /// An image, a sampler or a texture in a launch file's words. `None` for any other value.
    pub fn describe_handle(&self, ty: &Type, bits: u64) -> Option<String> {
        let handle = Handle::of(ty)?;
        if handle == Handle::Sampler {
            return describe_sampler(&[bits as u32], &ADDRESSING);
        }
        let image = self.image(bits)?;
        let n_axes = match handle {
            Handle::Image { axes, is_array } => (axes + usize::from(is_array)).min(3),
            _ => image.size.iter().rposition(|&extent| extent > 1).unwrap_or(0) + 1,
        };
        let size: Vec<String> = image.size[..n_axes].iter().map(u32::to_string).collect();
        let order = ORDERS.iter().find(|(_, (number, _))| *number == image.order)?.0;
        let format = FORMATS.iter().find(|(_, (number, _))| *number == image.format)?.0;
        let pixels = format!("{} {order} {format}", size.join(" × "));
        Some(match handle {
            Handle::Texture => {
                format!("{pixels}, {}", describe_sampler(&image.sampler[..n_axes], &TEXTURE_ADDRESSING)?)
            }
            _ => pixels,
        })
    }
}

fn describe_sampler(axes: &[u32], modes: &[(&'static str, u32)]) -> Option<String> {
    let word = |words: &[(&'static str, u32)], bits: u32| Some(words.iter().find(|(_, known)| *known == bits)?.0);
    let mut addressing: Vec<&str> = axes.iter().map(|bits| word(modes, bits & 0xe)).collect::<Option<_>>()?;
    if addressing.iter().all(|mode| *mode == addressing[0]) {
        addressing.truncate(1);
    }
    let coordinates = if axes[0] & 1 == 1 { "normalized" } else { "unnormalized" };
    Some(format!("{coordinates}, {}, {}", addressing.join(" and "), word(&FILTERS, axes[0] & 0x30)?))
}

/// A type whose values only an API can make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Handle {
    Image { axes: usize, is_array: bool },
    Sampler,
    Texture,
}

impl Handle {
    pub fn of(ty: &Type) -> Option<Self> {
        match ty {
            Type::Named { name, .. } if &**name == "cudaTextureObject_t" => Some(Self::Texture),
            Type::Named { ty, .. } | Type::Const(ty) => Self::of(ty),
            Type::Pointer { to, .. } if to.bytes() == 0 => match to.to_string().strip_prefix("opencl_")? {
                "sampler_t" => Some(Self::Sampler),
                name => {
                    let axes = name.strip_prefix("image")?.get(..1)?.parse().ok()?;
                    Some(Self::Image { axes, is_array: name.contains("array") })
                }
            },
            _ => None,
        }
    }

    /// The keys that give its size, x first.
    pub fn axes(self, table: &Map<String, Value>) -> Vec<&'static str> {
        let (axes, is_array) = match self {
            Self::Image { axes, is_array } => (axes.min(3), is_array),
            _ => (
                1 + IMAGE_KEYS[1..3].iter().filter(|&&key| table.contains_key(key)).count(),
                table.contains_key("layers"),
            ),
        };
        IMAGE_KEYS[..axes].iter().copied().chain(is_array.then_some("layers")).take(3).collect()
    }

    pub fn example(self) -> Value {
        let mut table: Map<String, Value> = match self {
            Self::Sampler => return json!({ "normalized": false, "addressing": "clamp_to_edge", "filter": "nearest" }),
            Self::Texture => IMAGE_KEYS[..2].iter().map(|&key| (key.into(), 16.into())).collect(),
            Self::Image { .. } => self.axes(&Map::new()).into_iter().map(|key| (key.into(), 16.into())).collect(),
        };
        table.extend([("order".into(), "rgba".into()), ("format".into(), "float".into()), ("iota".into(), 0.into())]);
        table.into()
    }
}
