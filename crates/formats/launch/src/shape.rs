//! The grid and block of a launch, from CUDA's words or OpenCL's, within what a GPU can run.

use lanewise_program::{Language, SUB_GROUP_DIRECTIVE, UNEVEN_DIRECTIVE};
use lanewise_ptx::Function;
use serde_json::Value;

use crate::error::fail;
use crate::{Dim3, Error, Launch, Spec, number};

pub(crate) const MAX_BLOCK_THREADS: u64 = 1024;
pub(crate) const MAX_GRID_THREADS: u64 = 1 << 40;
const MAX_CUDA_GRID: [u64; 3] = [(1 << 31) - 1, 65535, 65535];
const MAX_CUDA_BLOCK_DEPTH: u64 = 64;
const MAX_CLUSTER_BLOCKS: u64 = 16;
/// What OpenCL implementations commonly pick when the local size is left to them.
const CHOSEN_GROUP_ITEMS: u64 = 256;

pub(crate) struct Shape {
    pub grid: Dim3,
    pub block: Dim3,
    pub dimensions: u32,
    pub global_offset: [u64; 3],
    pub shortfall: [u32; 3],
    pub cluster: Dim3,
    pub sub_group: u32,
}

/// The sizes that an attribute of the kernel gives.
fn directive(entry: &Function, name: &str) -> Option<[u64; 3]> {
    let (_, sizes) = entry.directives.iter().find(|(directive, _)| directive == name)?;
    Some(padded(sizes, 1))
}

impl Launch {
    /// Takes the cluster and the sub-group that the kernel's attributes require, if it has any.
    pub fn follow_attributes(&mut self, entry: &Function) {
        self.cluster = required_cluster(entry).unwrap_or(self.cluster);
        self.sub_group = required_sub_group(entry).unwrap_or(self.sub_group);
    }
}

pub(crate) fn required_cluster(entry: &Function) -> Option<Dim3> {
    directive(entry, "reqnctapercluster").map(|sizes| Dim3(sizes.map(|size| size as u32)))
}

pub(crate) fn required_sub_group(entry: &Function) -> Option<u32> {
    directive(entry, SUB_GROUP_DIRECTIVE).map(|[size, ..]| size as u32)
}

pub(crate) const UNEVEN_HELP: &str = "help: round the range up, or build with `-cl-std=CL2.0`, which allows that";

pub(crate) fn allows_uneven_groups(entry: &Function) -> bool {
    directive(entry, UNEVEN_DIRECTIVE).is_some()
}

pub(crate) fn check_groups(grid: Dim3, cluster: Dim3, sub_group: u32) -> Result<(), Error> {
    if !(1..=MAX_CLUSTER_BLOCKS).contains(&cluster.count()) {
        fail!("a cluster has 1 to {MAX_CLUSTER_BLOCKS} blocks, not {:?}", cluster.0);
    }
    if (0..3).any(|axis| !grid.0[axis].is_multiple_of(cluster.0[axis])) {
        fail!("the grid is {:?}, which is not a multiple of the cluster, {:?}", grid.0, cluster.0);
    }
    if !Launch::SUB_GROUP_SIZES.contains(&sub_group) {
        fail!("a sub-group has 8, 16, 32, 64 or 128 work-items, not {sub_group}");
    }
    Ok(())
}

fn read_cluster(spec: &Spec, is_opencl: bool, entry: Option<&Function>) -> Result<Dim3, Error> {
    let given = sizes(spec, "cluster")?.map(|sizes| Dim3(padded(&sizes, 1).map(|size| size.min(1 << 16) as u32)));
    match (given, entry.and_then(required_cluster)) {
        (Some(_), _) if is_opencl => fail!("only CUDA launches have a `cluster`"),
        (Some(given), Some(required)) if given != required => {
            fail!("the kernel requires a cluster of {:?}, not {:?}", required.0, given.0)
        }
        (given, required) => Ok(given.or(required).unwrap_or(Dim3::ONE)),
    }
}

fn read_sub_group(spec: &Spec, is_opencl: bool, entry: Option<&Function>) -> Result<u32, Error> {
    let given = spec.count("sub_group", u32::MAX.into())?.map(|size| size as u32);
    match (given, entry.and_then(required_sub_group)) {
        (Some(_), _) if !is_opencl => fail!("only OpenCL launches have a `sub_group`"),
        (Some(given), Some(required)) if given != required => {
            fail!("the kernel requires a sub-group of {required}, not {given}")
        }
        (given, required) => Ok(given.or(required).unwrap_or(Launch::WARP_LANES)),
    }
}

pub(crate) fn read(spec: &Spec, language: Language, entry: Option<&Function>) -> Result<Shape, Error> {
    let is_opencl = language == Language::OpenCl;
    let directive = |name: &str| directive(entry?, name);
    let required = directive("reqntid");
    let given = |keys: &[&'static str]| keys.iter().copied().find(|key| spec.get(key).is_some());
    if let (Some(one), Some(other)) = (given(&["grid", "block"]), given(&["global", "local"])) {
        fail!("`{one}` and `{other}` do not go together: give `grid` and `block`, or `global` and `local`");
    }
    let mut shortfall = [0; 3];
    let (grid, block, dimensions) = match (sizes(spec, "grid")?, sizes(spec, "block")?, sizes(spec, "global")?) {
        (Some(grid), Some(block), _) => (padded(&grid, 1), padded(&block, 1), grid.len().max(block.len())),
        (_, _, Some(global)) => {
            let items = padded(&global, 1);
            let local =
                sizes(spec, "local")?.map(|local| padded(&local, 1)).or(required).unwrap_or(choose_local(items));
            shortfall = [0, 1, 2].map(|axis| (items[axis].next_multiple_of(local[axis]) - items[axis]) as u32);
            if shortfall != [0; 3] && !entry.is_some_and(allows_uneven_groups) {
                fail!("`global` is {items:?}, which is not a multiple of `local`, {local:?}\n{UNEVEN_HELP}");
            }
            ([0, 1, 2].map(|axis| items[axis].div_ceil(local[axis])), local, global.len())
        }
        _ if is_opencl => fail!("the launch needs `global`, its number of work-items, such as `global = [1024]`"),
        _ => fail!("the launch needs `grid` and `block`, such as `grid = [4]` and `block = [256]`"),
    };

    let product = |sizes: [u64; 3]| sizes.into_iter().fold(1, u64::saturating_mul);
    let (group, threads) = if is_opencl { ("work-group", "work-items") } else { ("block", "threads") };
    let max_threads = directive("maxntid").map_or(MAX_BLOCK_THREADS, product).min(MAX_BLOCK_THREADS);
    if product(block) > max_threads {
        fail!("a {group} of {block:?} has {} {threads}, and this kernel's limit is {max_threads}", product(block));
    }
    if let Some(required) = required.filter(|&required| required != block) {
        fail!("the kernel requires a {group} of {required:?}, not {block:?}");
    }
    if !is_opencl && block[2] > MAX_CUDA_BLOCK_DEPTH {
        fail!("a block is at most {MAX_CUDA_BLOCK_DEPTH} threads deep, not {}", block[2]);
    }
    let max_grid = if is_opencl { [MAX_CUDA_GRID[0]; 3] } else { MAX_CUDA_GRID };
    if (0..3).any(|axis| grid[axis] > max_grid[axis]) || product(grid).saturating_mul(product(block)) > MAX_GRID_THREADS
    {
        fail!("a grid of {grid:?} is too large: the limits are {max_grid:?} {group}s and 2^40 {threads}");
    }
    let offset = extents(spec, "offset")?;
    if offset.is_some() && !is_opencl {
        fail!("only OpenCL launches have an `offset`");
    }
    let grid = Dim3(grid.map(|size| size as u32));
    let cluster = read_cluster(spec, is_opencl, entry)?;
    let sub_group = read_sub_group(spec, is_opencl, entry)?;
    check_groups(grid, cluster, sub_group)?;
    Ok(Shape {
        grid,
        shortfall,
        cluster,
        sub_group,
        block: Dim3(block.map(|size| size as u32)),
        dimensions: if is_opencl { dimensions as u32 } else { 3 },
        global_offset: padded(&offset.unwrap_or_default(), 0),
    })
}

/// The largest work-group that divides the range, favouring x.
fn choose_local(global: [u64; 3]) -> [u64; 3] {
    let mut room = CHOSEN_GROUP_ITEMS;
    global.map(|items| {
        let size = (1..=room).rev().find(|&size| items.is_multiple_of(size)).unwrap_or(1);
        room /= size;
        size
    })
}

fn extents(spec: &Spec, key: &str) -> Result<Option<Vec<u64>>, Error> {
    let values = match spec.get(key) {
        None => return Ok(None),
        Some(Value::Array(values)) => values.as_slice(),
        Some(one) => std::slice::from_ref(one),
    };
    if !(1..=3).contains(&values.len()) {
        fail!("`{key}` takes one to three numbers, not {}", values.len());
    }
    values.iter().map(|value| number::count(key, value, 1 << 62)).collect::<Result<_, _>>().map(Some)
}

fn sizes(spec: &Spec, key: &str) -> Result<Option<Vec<u64>>, Error> {
    match extents(spec, key)? {
        Some(sizes) if sizes.contains(&0) => fail!("`{key}` is {sizes:?}, but every size must be at least 1"),
        sizes => Ok(sizes),
    }
}

fn padded(values: &[u64], missing: u64) -> [u64; 3] {
    [0, 1, 2].map(|axis| values.get(axis).copied().unwrap_or(missing))
}
