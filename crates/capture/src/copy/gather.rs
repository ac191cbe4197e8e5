//! Gives a launch every allocation that its kernel can reach. Any aligned word may be a pointer, since programs keep
//! them in integers too; types only give allocations their names, and spare arrays of floats the search.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use anyhow::{Result, ensure};
use lanewise_launch::{Allocation, Argument, Launch};
use lanewise_symbols::{Symbols, Type, demangle};

use super::kernel::Kernel;

/// Past this a name such as `head[0].next[0].next` is no help.
const MAX_NAME_BYTES: usize = 48;

#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub address: u64,
    pub bytes: u64,
    pub is_written: bool,
}

pub trait Memory {
    /// The allocation that a pointer with these bits would be into.
    fn find(&self, pointer: u64) -> Option<Extent>;
    /// For a pointer that `find` does not know, where there is a driver to ask.
    fn ask_about(&mut self, _pointer: u64, _is_surely_pointer: bool) -> Option<Extent> {
        None
    }
    fn read(&mut self, extent: Extent) -> Result<Vec<u8>>;
}

/// The last of `sizes` that starts at or before `pointer`, if that is inside it or just past it.
pub fn extent_at(sizes: &BTreeMap<u64, u64>, pointer: u64) -> Option<Extent> {
    let (&address, &bytes) = sizes.range(..=pointer).next_back()?;
    (pointer - address <= bytes).then_some(Extent { address, bytes, is_written: true })
}

pub fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes)
}

/// Whether any aligned word of a launch is one of those sought.
pub fn holds(launch: &Launch, is_sought: impl Fn(u64) -> bool) -> bool {
    let arguments = launch
        .arguments
        .iter()
        .filter_map(|argument| if let Argument::Bytes(bytes) = argument { Some(bytes) } else { None });
    let mut all =
        arguments.chain(launch.variables.values()).chain(launch.allocations.iter().map(|allocation| &allocation.bytes));
    all.any(|bytes| words(bytes).any(&is_sought))
}

pub fn ensure_fits(bytes: u64, max_bytes: u64) -> Result<()> {
    let mebibytes = max_bytes >> 20;
    ensure!(
        bytes <= max_bytes,
        "it can reach over {mebibytes} MiB of memory\nhelp: raise --max-mib, or use smaller inputs"
    );
    Ok(())
}

struct Pointer {
    bits: u64,
    name: String,
    to: Option<Type>,
    extent: Extent,
}

/// A value, or an array of them, that may hold pointers.
struct Holder<'a> {
    name: &'a str,
    bytes: &'a [u8],
    ty: Option<&'a Type>,
    /// For an array, the offset of the element that its name points at.
    first: Option<u64>,
}

impl Holder<'_> {
    fn pointers(&self, symbols: &Symbols, memory: &mut dyn Memory) -> Vec<Pointer> {
        let fields = self.ty.map(|ty| symbols.pointers_in(ty)).unwrap_or_default();
        let stride = self.ty.map_or(8, |ty| ty.bytes().max(1)) as i64;
        let packed = fields.iter().filter(|(offset, ..)| self.first.is_none() && offset % 8 != 0);
        let packed =
            packed.filter_map(|&(offset, ..)| Some((offset, words(self.bytes.get(offset as usize..)?).next()?)));
        let mut seen = BTreeSet::new();
        let pointer = |(offset, bits): (u64, u64)| {
            // No allocation lies in the first 4 GiB or past the address space, where most numbers do.
            if !(1 << 32..1 << 57).contains(&bits) {
                return None;
            }
            let distance = self.first.map(|first| offset as i64 - first as i64);
            let inside = distance.map_or(offset, |distance| distance.rem_euclid(stride) as u64);
            let field = fields.iter().find(|(at, ..)| *at == inside);
            let is_worth_asking = field.is_some() || self.first.is_none();
            let extent =
                memory.find(bits).or_else(|| is_worth_asking.then(|| memory.ask_about(bits, field.is_some()))?)?;
            if self.first.is_some() && !seen.insert(extent.address) {
                return None;
            }
            let index = distance.map(|distance| format!("[{}]", distance.div_euclid(stride))).unwrap_or_default();
            let path = field
                .map_or(if inside == 0 { String::new() } else { format!("+{inside}") }, |(_, path, _)| path.clone());
            let to = field.and_then(|(.., ty)| ty.pointee().cloned());
            Some(Pointer { bits, name: format!("{}{index}{path}", self.name), to, extent })
        };
        (0..).step_by(8).zip(words(self.bytes)).chain(packed).filter_map(pointer).collect()
    }
}

/// `launch` has its arguments, its places and its variables already.
pub fn gather(kernel: &Kernel, launch: &mut Launch, memory: &mut dyn Memory, max_bytes: u64) -> Result<()> {
    let symbols = &kernel.compiled.symbols;
    let parameters = symbols.kernel(kernel.symbol()).map_or(&[][..], |parameter| &parameter.parameters);
    let mut pending = VecDeque::new();
    for (index, argument) in launch.arguments.iter().enumerate() {
        let Argument::Bytes(bytes) = argument else { continue };
        let name =
            &parameters.get(index).map_or_else(|| format!("argument{index}"), |parameter| parameter.name.clone());
        let ty = parameters.get(index).map(|parameter| &parameter.ty);
        pending.extend(Holder { name, bytes, ty, first: None }.pointers(symbols, memory));
    }
    for (symbol, bytes) in launch.variables.iter().filter(|(symbol, _)| kernel.names(symbol)) {
        let name = &demangle(symbol);
        let ty = symbols.globals.iter().find(|global| global.name == *name).map(|global| &global.ty);
        pending.extend(Holder { name, bytes, ty, first: None }.pointers(symbols, memory));
    }

    let mut taken = BTreeMap::new();
    let mut searched = BTreeSet::new();
    let mut names = BTreeSet::new();
    let mut total = 0;
    while let Some(Pointer { bits, name, to, extent }) = pending.pop_front() {
        let Extent { address, is_written, .. } = extent;
        let name = if name.len() > MAX_NAME_BYTES { format!("{address:#x}") } else { name };
        let allocation = match taken.entry(address) {
            std::collections::btree_map::Entry::Occupied(known) => known.into_mut(),
            std::collections::btree_map::Entry::Vacant(place) => {
                total += extent.bytes;
                ensure_fits(total, max_bytes)?;
                let name = if names.insert(name.clone()) { name.clone() } else { format!("{name}@{address:#x}") };
                let bytes = memory.read(extent)?;
                place.insert(Allocation { name, address, bytes, is_written, element: None, shape: Vec::new() })
            }
        };
        let holds_floats = to.as_ref().and_then(Type::scalar).is_some_and(|scalar| scalar.is_float());
        if is_written && !holds_floats && searched.insert(address) {
            let ty = to.as_ref().filter(|ty| ty.bytes() > 0);
            let first = Some(bits.wrapping_sub(address));
            pending.extend(Holder { name: &name, bytes: &allocation.bytes, ty, first }.pointers(symbols, memory));
        }
    }
    // A pointer into a variable that has its place is to the variable itself.
    for (symbol, address) in &launch.places.symbols {
        launch.variables.extend(taken.remove(address).map(|allocation| (symbol.clone(), allocation.bytes)));
    }
    launch.allocations = taken.into_values().collect();
    Ok(())
}
