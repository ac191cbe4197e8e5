//! Sweeps instructions over edge values, and holds the simulator to the bits that a GPU gives.
//!
//! With `LANEWISE_SWEEP_RESULTS` naming a folder, a machine with a GPU saves its results there, and one without reads
//! them back. `recorded.txt` keeps a digest of each exact instruction's results on sm_90, for machines with neither.

mod group_tensor;
mod scalar;
mod tensor;
mod tensor_copy;
mod values;

use std::path::PathBuf;
use std::sync::Arc;

use cudarc::driver::{CudaContext, DevicePtr, LaunchConfig, PushKernelArg};
use lanewise_launch::{Allocation, Argument, Dim3, Launch, TensorMap};
use lanewise_plan::Plan;
use lanewise_program::{Language, Program};
use lanewise_symbols::Symbols;
use lanewise_trace::{Job, Request};

const BLOCK: u32 = 32;

#[derive(Clone, Copy, PartialEq)]
enum Tolerance {
    Exact,
    Ulps(u64),
    /// Of a single, and relative where it is past one. The error of a sine grows with its argument.
    Absolute(f32),
}

struct Kernel {
    name: String,
    /// `%in` and `%out` point at the thread's own words, and `%cell` at a word of shared memory.
    body: String,
    input: Vec<u64>,
    threads: u32,
    out_words: usize,
    result: String,
    tolerance: Tolerance,
    block: u32,
    /// What `%map` points at. Its address is an offset into the input, or with `true` into the output.
    map: Option<(TensorMap, bool)>,
}

impl Kernel {
    fn in_words(&self) -> usize {
        self.input.len() / self.threads as usize
    }

    fn ptx(&self) -> String {
        let Self { body, block, .. } = self;
        let in_bytes = 8 * self.in_words();
        let out_bytes = 8 * self.out_words;
        format!(
            ".version 8.4\n.target sm_90a\n.address_size 64
            .visible .entry sweep(.param .u64 input, .param .u64 output, .param .align 64 .b8 map[128]) {{
            .shared .align 8 .b64 cells[{block}];
            .reg .b64 %in, %out, %cell; .reg .b32 %t, %block; .reg .pred %p;
            ld.param.u64 %in, [input]; ld.param.u64 %out, [output];
            mov.u32 %t, %tid.x; mov.u64 %cell, cells; mad.wide.u32 %cell, %t, 8, %cell;
            mov.u32 %block, %ctaid.x; mad.lo.u32 %t, %block, {block}, %t;
            mad.wide.u32 %in, %t, {in_bytes}, %in; mad.wide.u32 %out, %t, {out_bytes}, %out;
            {body}
            ret;\n}}\n"
        )
    }

    fn blank(&self) -> Vec<u64> {
        vec![0; self.threads as usize * self.out_words]
    }

    /// Takes the addresses of the input and the output.
    fn map_at(&self, addresses: [u64; 2]) -> Option<TensorMap> {
        let (map, is_of_output) = self.map.clone()?;
        Some(TensorMap { address: map.address + addresses[usize::from(is_of_output)], ..map })
    }

    fn simulate(&self) -> Vec<u64> {
        let program = Program::of_ptx(Language::Cuda, self.ptx());
        let module = lanewise_ptx::parse(&program.ptx).unwrap();
        let plan = Plan::new(program.language, &module, &Symbols::read(&program, &module).unwrap(), "sweep").unwrap();
        let allocation = |(name, address, words): (&str, u64, &[u64])| {
            let bytes = bytemuck::cast_slice(words).to_vec();
            Allocation { name: name.into(), address, bytes, is_written: true, element: None, shape: Vec::new() }
        };
        let allocations = [("input", 1 << 40, &self.input[..]), ("output", 2 << 40, &self.blank())].map(allocation);
        let addresses = allocations.each_ref().map(|allocation| allocation.address);
        let map = self.map_at(addresses).map_or([0; TensorMap::BYTES], |map| map.to_bytes().expect(&self.name));
        let pointers = addresses.map(|address| Argument::Bytes(address.to_le_bytes().into()));
        let launch = Launch {
            arguments: pointers.into_iter().chain([Argument::Bytes(map.into())]).collect(),
            allocations: allocations.into(),
            ..Launch::new("sweep", Dim3([self.threads / self.block, 1, 1]), Dim3([self.block, 1, 1]))
        };
        let job =
            Job { module: &module, plan: &plan, launch: &launch, request: &Request::default(), progress: &|_| {} };
        let run = lanewise_sim::run(job).unwrap_or_else(|error| panic!("{}: {error}", self.name));
        assert_eq!(run.faults, [], "{}", self.name);
        run.layout.regions[1].after.as_ref().map_or(self.blank(), |bytes| bytemuck::pod_collect_to_vec(bytes))
    }

    fn run_on(&self, gpu: &Arc<CudaContext>) -> Vec<u64> {
        let stream = gpu.default_stream();
        let module = gpu.load_module(cudarc::nvrtc::Ptx::from_src(self.ptx()));
        let function = module.and_then(|module| module.load_function("sweep")).expect(&self.name);
        let input = stream.clone_htod(&self.input).unwrap();
        let mut output = stream.clone_htod(&self.blank()).unwrap();
        let shape = LaunchConfig {
            grid_dim: (self.threads / self.block, 1, 1),
            block_dim: (self.block, 1, 1),
            shared_mem_bytes: 0,
        };
        let addresses = [&input, &output].map(|buffer| buffer.device_ptr(&stream).0);
        let map = tensor_copy::encoded_by_driver(self.map_at(addresses));
        // SAFETY: the kernel takes these two pointers and a map, and the simulator has run it inside their bounds.
        unsafe { stream.launch_builder(&function).arg(&input).arg(&mut output).arg(&map).launch(shape) }
            .expect(&self.name);
        stream.clone_dtoh(&output).expect(&self.name)
    }

    fn agrees(&self, operand: u64, ours: u64, theirs: u64) -> bool {
        let single = |bits: u64| f32::from_bits(bits as u32);
        match self.tolerance {
            _ if ours == theirs => true,
            Tolerance::Exact => false,
            Tolerance::Ulps(ulps) => {
                let sign = 1 << (values::bits_of(&self.result) - 1);
                let unit = 1 << values::fraction_of(&self.result).unwrap();
                let [is_nan, is_their_nan] = [ours, theirs].map(|bits| bits & !sign > sign - unit);
                is_nan == is_their_nan && (is_nan || ours.abs_diff(theirs) <= ulps)
            }
            Tolerance::Absolute(error) => {
                let scale = if self.name.starts_with("lg2") { single(ours) } else { single(operand) };
                (single(ours) - single(theirs)).abs() <= error * scale.abs().max(1.0)
            }
        }
    }

    /// Describes the first few words that differ.
    fn differences(&self, ours: &[u64], theirs: &[u64]) -> Option<String> {
        let operands = |index: usize| &self.input[index / self.out_words * self.in_words()..][..4];
        let wrong: Vec<usize> =
            (0..ours.len()).filter(|&at| !self.agrees(operands(at)[0], ours[at], theirs[at])).collect();
        let describe =
            |&at: &usize| format!("\n  {at}: {:x?} gives {:x}, not {:x}", operands(at), ours[at], theirs[at]);
        let examples: String = wrong.iter().step_by(wrong.len() / 4 + 1).map(describe).collect();
        (!wrong.is_empty()).then(|| format!("{}: {} differ{examples}", self.name, wrong.len()))
    }

    fn record(&self, results: &[u64]) -> String {
        format!("{} {}", &blake3::hash(bytemuck::cast_slice(results)).to_hex()[..12], self.name)
    }
}

fn kernels() -> impl Iterator<Item = Kernel> {
    scalar::kernels().into_iter().chain(tensor::kernels()).chain(group_tensor::kernels()).chain(tensor_copy::kernels())
}

fn gpu() -> Option<Arc<CudaContext>> {
    // SAFETY: this only tries to open the driver's library.
    let gpu = unsafe { cudarc::driver::sys::is_culib_present() }.then(|| CudaContext::new(0).ok())??;
    (gpu.compute_capability().ok()? == (9, 0)).then_some(gpu)
}

#[test]
fn the_simulator_gives_a_gpus_bits() {
    let gpu = gpu();
    let folder = std::env::var_os("LANEWISE_SWEEP_RESULTS").map(PathBuf::from);
    if gpu.is_none() && folder.is_none() {
        return lanewise_testkit::skip("there is no sm_90 GPU");
    }
    let mut failures = Vec::new();
    let mut records = String::new();
    for kernel in kernels() {
        let ours = kernel.simulate();
        let file = folder.as_ref().map(|folder| folder.join(&kernel.name));
        let theirs = match &gpu {
            Some(gpu) => kernel.run_on(gpu),
            None => bytemuck::pod_collect_to_vec(&std::fs::read(file.as_ref().unwrap()).expect(&kernel.name)),
        };
        file.iter()
            .filter(|_| gpu.is_some())
            .for_each(|file| std::fs::write(file, bytemuck::cast_slice(&theirs)).unwrap());
        failures.extend(kernel.differences(&ours, &theirs));
        if kernel.tolerance == Tolerance::Exact {
            records += &(kernel.record(&theirs) + "\n");
        }
    }
    folder.iter().for_each(|folder| std::fs::write(folder.join("recorded.txt"), &records).unwrap());
    assert!(failures.is_empty(), "{} instructions differ:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn the_simulator_gives_the_recorded_bits() {
    let recorded: Vec<&str> = include_str!("recorded.txt").lines().collect();
    let records =
        kernels().filter(|kernel| kernel.tolerance == Tolerance::Exact).map(|kernel| kernel.record(&kernel.simulate()));
    assert_eq!(records.filter(|record| !recorded.contains(&record.as_str())).collect::<Vec<_>>(), [""; 0]);
}
