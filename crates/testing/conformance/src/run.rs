//! Compiles a test file once, and runs each of its cases.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use lanewise_compile::{Target, Unit};
use lanewise_kernel::{Compiled, Device};
use lanewise_launch::{Allocation, Argument, Dim3, Image, Launch};
use lanewise_ptx::{Function, Space};
use lanewise_trace::{Checks, Owner, Request};
use serde::{Deserialize, Serialize};

use crate::argument::{Given, Kind};
use crate::case::{self, Section};

const MAX_GROUP_SIZE: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Verdict {
    Passed,
    /// It is for another device, or needs an extension that this one lacks.
    Skipped,
    NotCompiled,
    /// The device gets it wrong with no probes too.
    FailedUnprobed,
    Failed,
    Crashed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub case: String,
    pub verdict: Verdict,
    /// Why it did not pass, or else the first error that the checks found in it.
    pub note: String,
}

pub struct Runner {
    device: Device,
    target: Target,
}

fn shape(test: &Section) -> Result<([u64; 3], [u64; 3], u32)> {
    let dimensions = test.get("dimensions").unwrap_or("1").parse()?;
    let extents = |key| {
        test.numbers(key).map(|given| [0, 1, 2].map(|axis| if axis < dimensions { given[axis as usize] } else { 1 }))
    };
    let global = extents("global_size").unwrap_or([1; 3]);
    let chosen = [(1..=64).rev().find(|size| global[0].is_multiple_of(*size)).unwrap_or(1), 1, 1];
    Ok((global, extents("local_size").unwrap_or(chosen), dimensions))
}

fn allocate(launch: &mut Launch, name: String, bytes: Vec<u8>, is_written: bool) -> u64 {
    let address = (0x6000 + launch.allocations.len() as u64) << 32;
    launch.allocations.push(Allocation { name, address, bytes, is_written, element: None, shape: Vec::new() });
    address
}

/// Each buffer is named by its argument's index.
fn launch(test: &Section, entry: &Function, inputs: &[Given], outputs: &[Given]) -> Result<Launch> {
    let (global, local, dimensions) = shape(test)?;
    let offset = test.numbers("global_offset").unwrap_or_default();
    let grid = Dim3([0, 1, 2].map(|axis| (global[axis] / local[axis]) as u32));
    let mut launch = Launch {
        dimensions,
        global_offset: [0, 1, 2]
            .map(|axis| offset.get(axis).filter(|_| axis < dimensions as usize).copied().unwrap_or(0)),
        ..Launch::new(&entry.name, grid, Dim3(local.map(|extent| extent as u32)))
    };
    for (index, parameter) in entry.parameters.iter().enumerate() {
        let input = inputs.iter().find(|given| given.index == index);
        let given = input.or(outputs.iter().find(|given| given.index == index)).context("an argument is missing")?;
        let bytes = if input.is_some() { given.bytes.clone() } else { vec![0; given.bytes.len()] };
        let pointer = |address: u64| Argument::Bytes(address.to_le_bytes().into());
        let argument = match given.kind {
            _ if parameter.pointee == Some(Space::Shared) => Argument::Local { bytes: bytes.len() as u32 },
            Kind::Value => Argument::Bytes(bytes),
            Kind::Null => pointer(0),
            Kind::Buffer => pointer(allocate(&mut launch, index.to_string(), bytes, input.is_some())),
            Kind::Image(image) => {
                let pixels = allocate(&mut launch, index.to_string(), bytes, input.is_some());
                pointer(allocate(
                    &mut launch,
                    format!("{index}.descriptor"),
                    Image { pixels, ..image }.to_bytes(),
                    true,
                ))
            }
        };
        launch.arguments.push(argument);
    }
    Ok(launch)
}

/// `contents` has the bytes of each allocation.
fn check(launch: &Launch, outputs: &[Given], contents: &[Vec<u8>]) -> Result<()> {
    outputs.iter().try_for_each(|expected| {
        let index = launch.allocations.iter().position(|allocation| allocation.name == expected.index.to_string());
        expected.check(&contents[index.context("an output is not a buffer")?])
    })
}

impl Runner {
    pub fn new(device: Device) -> Result<Self> {
        Ok(Self { target: device.target()?, device })
    }

    fn reason_to_skip(&self, test: &Section) -> Option<String> {
        let lacks = |name: &&str| {
            self.target
                .opencl_extensions
                .as_ref()
                .is_some_and(|offered| !offered.iter().any(|extension| extension == name))
        };
        let missing = test.get("require_device_extensions").unwrap_or_default().split_whitespace().find(lacks);
        let is_too_wide = shape(test).is_ok_and(|(_, local, _)| local.iter().any(|&extent| extent > MAX_GROUP_SIZE));
        let reason =
            missing.map(|name| format!("needs {name}")).or(is_too_wide.then(|| "no device has such a group".into()));
        reason.or(test.get("device_regex").map(|pattern| format!("only for devices named {pattern}")))
    }

    fn compile(&self, path: &Path, config: &Section) -> Result<Compiled> {
        let source = config.get("program_source_file").map_or(path.to_owned(), |name| path.with_file_name(name));
        let mut options: Vec<String> = config.get("build_options").map(str::to_owned).into_iter().collect();
        options.extend((config.get("clc_version_min") == Some("20")).then(|| "-cl-std=CL2.0".into()));
        let unit = Unit::new("test.cl", [("test.cl".into(), fs::read(source)?)].into(), options)?;
        Ok(Compiled::read(lanewise_compile::compile(&unit, &self.target, &|_| {})?)?)
    }

    /// The bytes of each allocation, and the first error found.
    fn record(&self, compiled: &Compiled, launch: &Launch) -> Result<(Vec<Vec<u8>>, String)> {
        let kernel = compiled.kernel(&launch.kernel)?;
        let request = Request {
            traced_blocks: vec![0],
            trace_words: 1 << 20,
            checks: Checks::ALL,
            count_hits: true,
            ..Request::default()
        };
        let run = kernel.run(&self.device, launch, &request)?;
        let after = |(index, allocation): (u32, &Allocation)| {
            let region = run.layout.region_of(&Owner::Allocation(index));
            region.and_then(|region| region.after.clone()).unwrap_or_else(|| allocation.bytes.clone())
        };
        let error = run.faults.iter().find(|fault| fault.kind.is_error()).map(|fault| {
            let line = kernel.plan[fault.witness.caller.unwrap_or(fault.witness.site)].user_line;
            format!("line {}: {:x?}", line.map_or(0, |line| line.number), fault.kind)
        });
        Ok(((0..).zip(&launch.allocations).map(after).collect(), error.unwrap_or_default()))
    }

    fn run_case(&self, compiled: &Compiled, test: &Section) -> Result<(Verdict, String)> {
        let name = test.get("kernel_name").context("the test names no kernel")?;
        let Some(entry) = compiled.module.function(name) else { bail!("the program has no kernel `{name}`") };
        let [inputs, outputs] =
            ["arg_in", "arg_out"].map(|key| test.all(key).map(Given::read).collect::<Result<Vec<_>>>());
        let inputs = inputs?;
        let outputs = outputs?;
        let launch = launch(test, entry, &inputs, &outputs)?;
        let recorded = self.record(compiled, &launch);
        let failure = match recorded
            .and_then(|(contents, error)| check(&launch, &outputs, &contents).context(error.clone()).map(|()| error))
        {
            Ok(error) => return Ok((Verdict::Passed, error)),
            Err(failure) => format!("{failure:#}"),
        };
        let unprobed = |device| {
            check(&launch, &outputs, &lanewise_opencl_engine::run_unprobed(&compiled.program, &launch, device)?)
        };
        let fails_unprobed = matches!(&self.device, Device::OpenCl(device) if unprobed(device).is_err());
        Ok((if fails_unprobed { Verdict::FailedUnprobed } else { Verdict::Failed }, failure))
    }

    /// Each case runs when the iterator comes to it.
    pub fn run_file(&self, path: &Path) -> Result<impl ExactSizeIterator<Item = Outcome>> {
        let (config, tests) = case::read(&fs::read_to_string(path)?);
        let compiled = self.compile(path, &config);
        Ok(tests.into_iter().map(move |test| {
            let (verdict, note) = match (self.reason_to_skip(&test), &compiled) {
                (Some(reason), _) => (Verdict::Skipped, reason),
                (_, Err(error)) => (Verdict::NotCompiled, error.to_string()),
                (_, Ok(compiled)) => {
                    self.run_case(compiled, &test).unwrap_or_else(|error| (Verdict::Failed, error.to_string()))
                }
            };
            Outcome { case: test.get("name").unwrap_or_default().to_owned(), verdict, note }
        }))
    }
}
