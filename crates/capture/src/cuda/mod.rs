//! The far side of the hook in a program that runs on an NVIDIA GPU: it follows allocations, and copies launches.

mod builds;
mod lookup;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use lanewise_launch::{Argument, Dim3, Launch};
use lanewise_program::Language;
use lanewise_symbols::demangle;

use self::lookup::{Found, Lookup};
use crate::gather::{Extent, Memory, extent_at, gather};
use crate::kernel::{Kernel, initial_bytes};
use crate::supervise::Shared;
use crate::watch::{Offer, Watcher};
use crate::wire::Wire;

struct Process<'a> {
    shared: &'a Shared<'a>,
    wire: Wire,
    /// Sizes, by address.
    allocations: BTreeMap<u64, u64>,
    lookup: Lookup<'a>,
    /// By the driver's handle and the name.
    kernels: HashMap<(u64, String), Result<Arc<Found>, String>>,
}

struct Offered<'a, 'b> {
    process: &'b mut Process<'a>,
    key: (u64, String),
    grid: Dim3,
    block: Dim3,
    shared_bytes: u32,
}

pub fn serve(wire: Wire, shared: &Shared) -> Result<()> {
    let (allocations, kernels) = Default::default();
    let (mut process, mut watcher) =
        (Process { shared, wire, allocations, lookup: Lookup::new(shared), kernels }, Watcher::new(shared));
    while let Some(call) = process.wire.call()? {
        let wire = &mut process.wire;
        match call.as_str() {
            "launch" => {
                let (symbol, function, grid, block) = (wire.text()?, wire.word()?, wire.size()?, wire.size()?);
                let (key, shared_bytes) = ((function, symbol.clone()), wire.word()? as u32);
                let answer = watcher.consider(&symbol, &mut Offered { process: &mut process, key, grid, block, shared_bytes });
                process.wire.done(&[answer.watch, answer.is_last.into()])?;
            }
            "count" => {
                let (symbol, launches) = (wire.text()?, wire.word()?);
                shared.ledger().count(&symbol, launches);
            }
            "ptx" => process.lookup.loaded.push(wire.text()?),
            "cupti" => wire.order("done", &[])?.put_bytes(find_cupti().unwrap_or_default().as_os_str().as_encoded_bytes())?,
            "problem" => shared.warn(match wire.text()?.as_str() {
                "taken" => "no CUDA launch is captured, since another tool is using CUPTI\nhelp: switch off the profiler",
                _ => {
                    "no CUDA launch is captured, since NVIDIA's CUPTI library was not found\n\
                     help: install the CUDA toolkit or `pip install nvidia-cuda-cupti`, and set LANEWISE_CUPTI to its libcupti.so"
                }
            }),
            news => match (news, wire.words()?) {
                ("finished", [watch, status]) => watcher.finish(watch, status != 0),
                ("fault", [status, _]) => watcher.hear_of_fault(&format!("CUDA error {status}")),
                ("graph", _) => shared.warn("the program launches a CUDA graph, whose kernels are not captured"),
                (_, [address, bytes]) => follow(&mut process.allocations, news, address, bytes)?,
            },
        }
    }
    Ok(())
}

fn follow(allocations: &mut BTreeMap<u64, u64>, news: &str, address: u64, bytes: u64) -> Result<()> {
    // Whatever was there has gone, though perhaps with its whole context and with no word.
    let end = address + bytes.max(1);
    let gone: Vec<(u64, u64)> = allocations
        .range(..end)
        .rev()
        .map(|(&at, &size)| (at, size))
        .take_while(|(at, size)| at + size > address)
        .collect();
    for (at, _) in &gone {
        allocations.remove(at);
    }
    match news {
        "allocated" | "mapped" if address == 0 || bytes == 0 => {}
        "allocated" => drop(allocations.insert(address, bytes)),
        // Allocators that grow map piece after piece, and an array may lie across them.
        "mapped" => {
            let before = allocations.range(..address).next_back().filter(|&(at, size)| at + size == address);
            let (start, after) = (before.map_or(address, |(&at, _)| at), allocations.remove(&end).unwrap_or(0));
            allocations.insert(start, end + after - start);
        }
        "freed" if bytes == 0 => {}
        "freed" => {
            let rests = gone.iter().flat_map(|&(at, size)| [at..address, end..at + size]);
            allocations.extend(rests.filter(|rest| !rest.is_empty()).map(|rest| (rest.start, rest.end - rest.start)));
        }
        _ => bail!("the CUDA hook made an unknown call, `{news}`"),
    }
    Ok(())
}

fn find_cupti() -> Option<PathBuf> {
    if let Some(path) = std::env::var_os("LANEWISE_CUPTI") {
        return Some(path.into());
    }
    let nvcc = lanewise_compile::find_tool(Language::Cuda).ok().flatten().map(|nvcc| nvcc.folders[0].clone());
    let toolkits =
        nvcc.into_iter().chain(std::env::var_os("CUDA_HOME").map(PathBuf::from)).chain(["/usr/local/cuda".into()]);
    let folders = toolkits.flat_map(|toolkit| ["lib", "lib64", "extras/CUPTI/lib64"].map(|it| toolkit.join(it)));
    folders.flat_map(|folder| ["libcupti.so.13", "libcupti.so"].map(|it| folder.join(it))).find(|path| path.exists())
}

impl Offered<'_, '_> {
    fn found(&mut self) -> Result<Arc<Found>> {
        let Process { wire, lookup, kernels, .. } = &mut *self.process;
        if !kernels.contains_key(&self.key) {
            let (capability, callers) = (wire.order("callers", &[])?.word()? as u32, wire.list(Wire::path)?);
            let sizes =
                wire.order("arguments", &[])?.list(Wire::bytes)?.iter().map(|it| it.len() as u64).collect::<Vec<_>>();
            let found = lookup.find(&self.key.1, &callers, capability, &sizes);
            kernels.insert(self.key.clone(), found.map(Arc::new).map_err(|reason| format!("{reason:#}")));
        }
        kernels[&self.key].clone().map_err(|reason| anyhow!(reason))
    }
}

impl Offer for Offered<'_, '_> {
    fn kernel(&mut self) -> Result<Arc<Kernel>> {
        let kernel = self.found()?.kernel.clone();
        ensure!(
            kernel.plan.functions.iter().all(|function| function.name != "__lanewise_texture"),
            "it reads textures, which only the driver can see into\nhelp: give `lanewise run` the program's .cu files instead"
        );
        let calls_by_pointer = kernel.plan.functions.iter().any(|function| function.is_address_taken);
        let has_heap = kernel.code.module.function("malloc").is_some();
        if calls_by_pointer || has_heap {
            self.process.shared.warn(&format!(
                "{} may hold pointers to device functions, or into an earlier kernel's heap. \
                 A replay cannot follow those, and reports each as a fault",
                demangle(&kernel.symbol)
            ));
        }
        Ok(kernel)
    }

    fn copy(&mut self, kernel: &Kernel, max_bytes: u64) -> Result<Launch> {
        let (found, process) = (self.found()?, &mut *self.process);
        let [is_capturing, status] = process.wire.order("settle", &[])?.words()?;
        ensure!(
            is_capturing == 0,
            "it was recorded into a CUDA graph\nhelp: run the program with its graphs switched off"
        );
        ensure!(status == 0, "an earlier launch had failed with CUDA error {status}");
        let mut launch = kernel.launch(self.grid, self.block, process.shared.options.fuel);
        launch.dynamic_shared_bytes = self.shared_bytes;
        launch.arguments =
            process.wire.order("arguments", &[])?.list(Wire::bytes)?.into_iter().map(Argument::Bytes).collect();
        let mut named = Vec::new();
        for (name, own_name) in &found.variables {
            let variable =
                kernel.plan.variables.iter().find(|variable| variable.name == *name).expect("one of the plan's");
            process.wire.order("variable", &[])?.put_bytes(own_name.as_bytes())?;
            // The compiler removes a variable that never changes.
            let [address @ 1..=u64::MAX, bytes] = process.wire.words()? else { continue };
            ensure!(
                bytes == variable.bytes(),
                "`{}` has changed in size since the program was built\nhelp: build it again",
                demangle(name)
            );
            named.push((address, name));
            let bytes = process.read(Extent { address, bytes, is_written: true })?;
            if initial_bytes(variable).is_some_and(|initial| initial != bytes) {
                launch.variables.insert(name.clone(), bytes);
            }
        }
        // A pointer from `cudaGetSymbolAddress`, or to a `__managed__` variable, is into no allocation.
        for name in &found.other_variables {
            process.wire.order("variable", &[])?.put_bytes(name.as_bytes())?;
            let [address, bytes] = process.wire.words()?;
            if address != 0 {
                follow(&mut process.allocations, "allocated", address, bytes)?;
            }
        }
        gather(kernel, &mut launch, process, max_bytes)?;
        // A replay would have two copies of it.
        if let Some((_, name)) =
            named.iter().find(|(address, _)| launch.allocations.iter().any(|it| it.address == *address))
        {
            bail!("it reaches `{}` both by name and through a pointer from the host", demangle(name));
        }
        Ok(launch)
    }
}

impl Memory for Process<'_> {
    fn find(&self, pointer: u64) -> Option<Extent> {
        extent_at(&self.allocations, pointer)
    }

    fn read(&mut self, Extent { address, bytes, .. }: Extent) -> Result<Vec<u8>> {
        let (status, contents) = (self.wire.order("read", &[address, bytes])?.word()?, self.wire.bytes()?);
        ensure!(status == 0, "its memory at {address:#x} cannot be read: CUDA error {status}");
        Ok(contents)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mapped_pieces_join_and_split_while_allocations_stay_apart() {
        let after = |events: &[(&str, u64, u64)]| {
            let mut allocations = BTreeMap::new();
            events.iter().for_each(|&(news, address, bytes)| follow(&mut allocations, news, address, bytes).unwrap());
            allocations.into_iter().collect::<Vec<_>>()
        };
        assert_eq!(
            after(&[("allocated", 10, 10), ("allocated", 20, 10), ("allocated", 40, 5), ("freed", 40, 0)]),
            [(10, 10), (20, 10)]
        );
        assert_eq!(after(&[("allocated", 10, 10), ("allocated", 15, 10)]), [(15, 10)]);
        assert_eq!(after(&[("mapped", 10, 10), ("mapped", 30, 10), ("mapped", 20, 10)]), [(10, 30)]);
        assert_eq!(after(&[("mapped", 10, 10), ("mapped", 20, 20), ("freed", 20, 10)]), [(10, 10), (30, 10)]);
    }
}
