//! The far side of the hook in a program that runs on an NVIDIA GPU: it follows allocations, and copies launches.

mod allocations;
mod board;
mod builds;
mod copy;
mod loaded;
mod lookup;
mod shadow;
mod textures;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use lanewise_compile::Release;
use lanewise_program::Language;
use lanewise_symbols::demangle;

use self::allocations::{Allocations, follow};
use self::board::{BOARD_BYTES, Mark};
pub use self::builds::recorded_options;
use self::copy::{Device, Offer};
use self::loaded::Loaded;
use self::lookup::Lookup;
use self::shadow::{Saved, Shadows};
use self::textures::Textures;
use crate::choose::Want;
use crate::ledger::Ticket;
use crate::supervise::Shared;
use crate::watch::PROGRAM_ENDED;
use crate::wire::Wire;

/// For the launch after one that is followed. Where kernels take longer, the time to wake up does not matter.
const AWAKE_TIME: Duration = Duration::from_millis(4);
const CUPTI_IS_TAKEN: &str =
    "no CUDA launch is captured, since another tool is using CUPTI\nhelp: switch off the profiler";
const CUPTI_IS_ABSENT: &str = "no CUDA launch is captured, since NVIDIA's CUPTI library was not found\n\
    help: install the CUDA toolkit or `pip install nvidia-cuda-cupti`, and set LANEWISE_CUPTI to its libcupti.so";

struct Process<'a> {
    shared: &'a Shared<'a>,
    wire: Wire,
    /// Each shadow keeps those of its own time.
    allocations: Arc<Allocations>,
    textures: Textures,
    lookup: Lookup<'a>,
    /// By context, handle and name.
    kernels: HashMap<(u64, u64, String), Result<Arc<Loaded>, String>>,
    /// The ledger's index of the kernel of each node, by the graph's handle.
    graphs: HashMap<u64, Vec<usize>>,
    shadows: Shadows,
    /// Whether some kernel so far could call `malloc`.
    has_heap: bool,
}

/// How the hook is to go on with a launch.
#[derive(Default)]
struct Answer {
    mark: u64,
    is_awaited: bool,
    /// Whether to offer none of the kernel's later launches.
    is_last: bool,
}

pub fn serve(wire: Wire, shared: &Shared) -> Result<()> {
    let (allocations, textures, kernels, graphs) = Default::default();
    let (lookup, shadows) = (Lookup::new(shared), Shadows::new()?);
    let mut process =
        Process { shared, wire, allocations, textures, lookup, kernels, graphs, shadows, has_heap: false };
    let outcome = process.listen();
    // A launch that is still running when its process is ended may have hung.
    if !matches!(outcome, Ok(true)) {
        process.shadows.blame_running(shared, PROGRAM_ENDED, process.has_heap);
    }
    outcome.map(drop)
}

impl Process<'_> {
    /// Says whether the process left of its own accord.
    fn listen(&mut self) -> Result<bool> {
        let (shared, mut has_exited) = (self.shared, false);
        let mut awake_until = Instant::now();
        while let Some(call) = self.wire.call_soon(awake_until)? {
            let wire = &mut self.wire;
            match call.as_str() {
                "start" => {
                    wire.order("done", &[BOARD_BYTES])?.put_bytes(self.shadows.board.path().as_bytes())?;
                    wire.put_bytes(find_cupti().unwrap_or_default().as_os_str().as_encoded_bytes())?;
                }
                "problem" => shared.warn(if wire.text()? == "taken" { CUPTI_IS_TAKEN } else { CUPTI_IS_ABSENT }),
                "launch" => {
                    let offer = Offer::read(wire)?;
                    let Answer { mark, is_awaited, is_last } = self.consider(offer);
                    self.wire.done(&[mark, is_awaited.into(), is_last.into()])?;
                    if mark != 0 && !is_last {
                        awake_until = Instant::now() + AWAKE_TIME;
                    }
                }
                "count" => {
                    let (symbol, launches) = (wire.text()?, wire.word()?);
                    shared.ledger().count(&symbol, launches);
                }
                "ptx" => self.lookup.loaded.push(wire.text()?),
                "texture" => self.textures.add(wire.words()?),
                "graph" => {
                    let (graph, mut kernels) = (wire.word()?, Vec::new());
                    while let Some(symbol) = Some(wire.text()?).filter(|symbol| !symbol.is_empty()) {
                        kernels.push(shared.ledger().index(&symbol, || demangle(&symbol)));
                    }
                    self.graphs.insert(graph, kernels);
                }
                news => match (news, wire.words()?) {
                    ("exit", _) => has_exited = true,
                    ("fault", [status, _]) => self.hear_of_fault(status),
                    ("graph-launch", [graph, _]) => {
                        let mut ledger = shared.ledger();
                        self.graphs
                            .get(&graph)
                            .into_iter()
                            .flatten()
                            .for_each(|&it| ledger.kernels[it].graph_launches += 1);
                    }
                    ("texture-end", [context, handle]) => self.textures.remove(context, handle),
                    ("array-end", [array, _]) => self.textures.remove_all_of(array),
                    (_, [address, bytes]) => follow(Arc::make_mut(&mut self.allocations), news, address, bytes)?,
                },
            }
        }
        Ok(has_exited)
    }

    fn hear_of_fault(&mut self, status: u64) {
        let event = format!("the device reported CUDA error {status}");
        if !self.shadows.blame_running(self.shared, &event, self.has_heap) {
            self.shared
                .warn(&format!("{event} in a graph, or in a kernel that is listed below as not kept or not chosen"));
        }
    }

    fn consider(&mut self, offer: Offer) -> Answer {
        let ticket = self.shared.ledger().arrive(&offer.symbol, || demangle(&offer.symbol));
        let is_last = matches!(ticket.want, Want::Leave | Want::Watch { is_for_good: true });
        let followed = (ticket.want != Want::Leave).then(|| self.follow(ticket, offer));
        let answer = followed.and_then(|outcome| self.shared.decided(ticket, outcome));
        answer.map_or(Answer { is_last, ..Answer::default() }, |it| Answer { is_last: is_last && it.is_last, ..it })
    }

    fn follow(&mut self, ticket: Ticket, offer: Offer) -> Result<Answer> {
        let (loaded, mark) = (self.load(&offer)?, Mark::new(ticket.kernel, ticket.number));
        let (stream, time) = (offer.stream, self.shadows.board.time_of(mark));
        if !ticket.want.is_chosen() {
            let is_last = !self.shadows.save(&mut self.wire, mark, time, offer, loaded, &self.allocations)?;
            return Ok(Answer { mark: mark.0, is_awaited: false, is_last });
        }
        let spare = self.shared.take_chosen(ticket, loaded.kernel.clone(), || {
            let mut device = Device::settled(&mut self.wire, &self.allocations)?;
            let max_bytes = self.shared.options.max_bytes;
            let mut launch = loaded.copy(&offer, &mut device, self.shared)?;
            self.shadows.learn(mark, &offer, &launch, &device);
            if loaded.reads_textures {
                self.textures.add_to(&mut launch, offer.context, &mut device, max_bytes)?;
            }
            loaded.check_pointers(&launch, self.has_heap, self.shared.host).map(|()| launch)
        })?;
        self.shadows.remember(stream, mark, spare.map_or(Saved::Nothing, |spare| Saved::Whole(spare.into())));
        // The wait tells how long the kernel takes, before the program can queue a thousand more.
        Ok(Answer { mark: mark.0, is_awaited: true, is_last: false })
    }

    fn load(&mut self, offer: &Offer) -> Result<Arc<Loaded>> {
        let key = (offer.context, offer.function, offer.symbol.clone());
        if !self.kernels.contains_key(&key) {
            let loaded = self.find(offer).map(Arc::new).map_err(|reason| format!("{reason:#}"));
            self.kernels.insert(key.clone(), loaded);
        }
        self.kernels[&key].clone().map_err(|reason| anyhow!(reason))
    }

    fn find(&mut self, offer: &Offer) -> Result<Loaded> {
        let (capability, callers) = (self.wire.order("callers", &[])?.word()? as u32, self.wire.list(Wire::path)?);
        let sizes: Vec<u64> = offer.arguments.iter().map(|it| it.len() as u64).collect();
        let found = self.lookup.find(&offer.symbol, &callers, capability, &sizes)?;
        self.shared.ledger().admit(&found.kernel)?;
        self.has_heap |= found.kernel.compiled.module.function("malloc").is_some();
        Loaded::new(found, &mut self.wire, Arc::make_mut(&mut self.allocations))
    }
}

fn find_cupti() -> Option<PathBuf> {
    if let Some(path) = std::env::var_os("LANEWISE_CUPTI") {
        return Some(path.into());
    }
    let nvcc = lanewise_compile::find_tool(Language::Cuda).ok().flatten();
    let toolkits = nvcc.iter().map(|nvcc| nvcc.folders[0].clone());
    let toolkits = toolkits.chain(std::env::var_os("CUDA_HOME").map(PathBuf::from)).chain(["/usr/local/cuda".into()]);
    let places = ["lib", "lib64", "extras/CUPTI/lib64", "../cuda_cupti/lib"];
    let folders: Vec<PathBuf> = toolkits.flat_map(|toolkit| places.map(|it| toolkit.join(it))).collect();
    // It must be no newer than the driver.
    let own = format!("libcupti.so.{}", Release::of_driver().map_or(13, |release| release.0));
    let mut paths = [&own, "libcupti.so"].into_iter().flat_map(|name| folders.iter().map(move |it| it.join(name)));
    paths.find(|path| path.exists())
}
