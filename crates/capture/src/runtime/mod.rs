//! The far side of lanewise's own CUDA runtime: it holds a program's device memory and runs its launches.

mod launch;
mod library;
mod memory;
mod paces;
mod state;
mod steps;
mod unguarded;
mod verdict;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use lanewise_kernel::Compiled;
use lanewise_launch::{StepWork, TensorMap};
use lanewise_ptx::{Space, Variable};
use lanewise_symbols::demangle;

use self::launch::Request;
pub use self::library::{headers, library};
use self::memory::{Blocks, Home};
use self::paces::Paces;
pub use self::state::Built;
use self::state::Runtime;
use self::verdict::{ALREADY_REGISTERED, INVALID_VALUE, NOT_REGISTERED, SUCCESS};
use crate::copy::configuration::Configuration;
use crate::shared::Shared;
use crate::streams::{Rows, Streams, Verb};
use crate::wire::Wire;

/// For the next call, once launches are so quick that the time to wake up matters.
const AWAKE_TIME: Duration = Duration::from_micros(500);
const MAX_BLOCK_THREADS: u64 = 1024;
pub fn serve(wire: Wire, shared: &Shared, built: &Built) -> Result<()> {
    let mut runtime = Runtime {
        shared,
        built,
        memory: Blocks::new(wire),
        modules: Vec::new(),
        paces: Paces::default(),
        streams: Streams::new(),
    };
    for program in &built.programs {
        runtime.add(Compiled::read(program.clone())?)?;
    }
    let mut awake_until = Instant::now();
    while let Some(call) = runtime.wire().call_soon(awake_until)? {
        runtime.answer(&call)?;
        if runtime.memory.residence.is_some() {
            awake_until = Instant::now() + AWAKE_TIME;
        }
    }
    Ok(())
}

fn read_tensor_map(wire: &mut Wire) -> Result<TensorMap> {
    Ok(TensorMap {
        address: wire.word()?,
        element: wire.word()? as usize,
        dims: wire.list(Wire::word)?,
        strides: wire.list(Wire::word)?,
        box_dims: wire.list(Wire::word)?,
        element_strides: wire.list(Wire::word)?,
        swizzle_bytes: wire.word()?,
        fills_with_nan: wire.word()? != 0,
    })
}

impl Runtime<'_> {
    fn wire(&mut self) -> &mut Wire {
        &mut self.memory.wire
    }

    fn answer(&mut self, call: &str) -> Result<()> {
        let wire = &mut self.memory.wire;
        let results = match call {
            "note" => return self.streams.hear(&wire.text()?, wire.words()?),
            "architecture" => vec![self.built.architecture.into()],
            "module" => {
                let fat_binary = wire.bytes()?;
                vec![self.load(&fat_binary).context("cannot load the program's kernels")?]
            }
            "variable" => {
                let module = wire.word()?;
                let name = wire.text()?;
                vec![self.modules.get(module as usize).and_then(|module| module.homes.get(&name).copied()).unwrap_or(0)]
            }
            "manage" => {
                let address = wire.word()?;
                vec![self.memory.manage(address)?.into()]
            }
            "describe" => {
                let module = wire.word()?;
                let symbol = wire.text()?;
                self.describe(module, &symbol)
            }
            "launch" => {
                let request =
                    Request { module: wire.word()?, symbol: wire.text()?, configuration: Configuration::read(wire)? };
                let (status, printed) = self.launch(request);
                self.wire().done(&[status])?;
                return self.wire().put_bytes(printed.as_bytes());
            }
            "misfit" => {
                let name = demangle(&wire.text()?);
                let grid = wire.size()?.0;
                let block = wire.size()?.0;
                let bytes = wire.word()?;
                self.shared.warn(&format!(
                    "no GPU launches {name} with a grid of {grid:?}, blocks of {block:?} and {bytes} bytes of dynamic shared memory"
                ));
                Vec::new()
            }
            "tensor-map" => {
                let bytes =
                    read_tensor_map(wire)?.to_bytes().inspect_err(|reason| self.shared.warn(&reason.to_string()));
                return self.wire().order("done", &[])?.put_bytes(bytes.as_ref().map_or(&[], |bytes| bytes));
            }
            "lacks" => {
                self.shared.warn(&format!(
                    "lanewise's CUDA runtime lacks {}, so the program got cudaErrorNotSupported\n\
                     help: on a GPU, build the program as usual and use `lanewise run -- ./PROGRAM`",
                    wire.text()?
                ));
                Vec::new()
            }
            "needs-gpu" => {
                self.shared.warn(&format!(
                    "the program called {}, whose library needs a GPU, so the call failed",
                    wire.text()?
                ));
                Vec::new()
            }
            "reset" => return self.reset().and_then(|()| self.wire().done(&[])),
            _ => vec![self.answer_about_memory(call)?],
        };
        self.wire().done(&results)
    }

    fn answer_about_memory(&mut self, call: &str) -> Result<u64> {
        let memory = &mut self.memory;
        let shared = self.shared;
        let refused = |what: &str, objection: String| {
            shared.warn(&format!("a {what} {objection}, so it failed"));
            Ok(INVALID_VALUE)
        };
        match call {
            "used" => {
                Ok(memory.blocks.values().filter(|block| block.home == Home::Device).map(|block| block.bytes).sum())
            }
            "locate" => {
                memory.wire.word().map(|address| memory.holding(address).map_or(0, |(_, block)| block.home as u64))
            }
            "allocate" => {
                let [bytes, home] = memory.wire.words()?;
                let address = memory.allocate(bytes, Home::numbered(home))?;
                Ok(address.inspect(|&address| self.streams.add_allocation(address, bytes, self.shared)).unwrap_or(0))
            }
            "register" => {
                let [address, bytes] = memory.wire.words()?;
                let last = memory.blocks.range(..address.saturating_add(bytes)).next_back();
                if last.is_some_and(|(start, block)| start + block.bytes > address) {
                    return Ok(ALREADY_REGISTERED);
                }
                memory.insert(address, bytes, Home::Registered);
                Ok(SUCCESS)
            }
            "free" => {
                let address = memory.wire.word()?;
                let expected = Home::numbered(memory.wire.word()?);
                let name = memory.wire.text()?;
                let home = memory.blocks.get(&address).filter(|block| !block.is_variable).map(|block| block.home);
                match home.map(|home| if home == Home::Managed { Home::Device } else { home }) {
                    Some(home) if home == expected => {
                        self.note_free(address);
                        self.memory.free(address, &name).map(|()| SUCCESS)
                    }
                    _ if expected == Home::Registered => Ok(NOT_REGISTERED),
                    _ => refused("free", "has a pointer that is no live allocation of its kind".into()),
                }
            }
            "fill" => {
                let [address, pitch, value, width, count] = memory.wire.words()?;
                let rows = Rows { address, pitch, width, count };
                if let Some(objection) = memory.objection(rows, true) {
                    return refused("memset", objection);
                }
                let row = vec![value as u8; width as usize];
                rows.starts().try_for_each(|start| memory.store(start, &row))?;
                self.note_transfer(StepWork::Set, &[(rows, Verb::Write)]);
                Ok(SUCCESS)
            }
            "copy" => {
                let [to, to_pitch, from, from_pitch, width, count, kind] = memory.wire.words()?;
                let [to, from] =
                    [(to, to_pitch), (from, from_pitch)].map(|(address, pitch)| Rows { address, pitch, width, count });
                // In a `cudaMemcpyKind`, one bit says that the destination is the device's, and the next the source.
                if let Some(objection) = memory.objection(to, kind & 1 != 0).or(memory.objection(from, kind & 2 != 0)) {
                    return refused("copy", objection);
                }
                for (to, from) in to.starts().zip(from.starts()) {
                    let row = memory.load(from, width)?;
                    memory.store(to, &row)?;
                }
                let is_to_pageable = memory.holding(to.address).is_none();
                self.note_transfer(StepWork::Copy, &[(from, Verb::Read), (to, Verb::Write)]);
                if is_to_pageable {
                    self.streams.wait_for_current();
                }
                Ok(SUCCESS)
            }
            _ => bail!("the runtime made an unknown call, `{call}`"),
        }
    }

    fn describe(&mut self, module: u64, symbol: &str) -> Vec<u64> {
        let kernel = match self.kernel(module, symbol) {
            Ok((_, kernel)) => kernel,
            Err(reason) => {
                self.shared.warn(&format!("cannot run {}: {reason:#}", demangle(symbol)));
                return vec![0];
            }
        };
        let shared = kernel
            .plan
            .variables
            .iter()
            .filter(|variable| variable.space == Space::Shared && !variable.is_dynamic_shared());
        let bound = kernel.plan.entry().directives.iter().find(|(name, _)| name == "maxntid");
        let max_threads = bound.map_or(MAX_BLOCK_THREADS, |(_, sizes)| sizes.iter().product()).min(MAX_BLOCK_THREADS);
        let parameters = kernel.parameter_bytes();
        [vec![1, shared.map(Variable::bytes).sum(), max_threads, parameters.len() as u64], parameters].concat()
    }

    fn reset(&mut self) -> Result<()> {
        let allocated: Vec<u64> =
            self.memory.blocks.iter().filter(|(_, block)| !block.is_variable).map(|(&at, _)| at).collect();
        allocated.into_iter().try_for_each(|address| self.memory.free(address, "cudaDeviceReset"))?;
        self.modules.iter().try_for_each(|module| module.initialize(&mut self.memory))
    }
}
