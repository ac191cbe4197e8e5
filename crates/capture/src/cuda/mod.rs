//! The far side of the hook in a program that runs on an NVIDIA GPU: it follows allocations, and copies launches.

mod allocations;
mod board;
mod device;
mod history;
pub mod hook;
mod loaded;
mod lookup;
mod shadow;
mod steps;
mod textures;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use lanewise_launch::Launch;
use lanewise_program::Language;
use lanewise_symbols::demangle;

use self::allocations::{Allocations, Pools, follow, with_pools};
use self::board::{BOARD_BYTES, Mark};
use self::device::{Device, Offer};
use self::history::History;
use self::loaded::Loaded;
use self::lookup::Lookup;
use self::shadow::{Saved, Shadows};
use self::steps::Steps;
use self::textures::{Textures, Use};
use crate::builds::binary::Binary;
use crate::builds::fatbin;
use crate::builds::nvrtc::Compiles;
use crate::builds::sources::Sources;
use crate::copy::gather::{Extent, Memory, words};
use crate::copy::kernel::Kernel;
use crate::ledger::choose::{Ticket, Want};
use crate::python::Announced;
use crate::shared::Shared;
use crate::streams::Footprint;
use crate::watch::PROGRAM_ENDED;
use crate::wire::Wire;

/// For the launch after one that is followed. Where kernels take longer, the time to wake up does not matter.
const AWAKE_TIME: Duration = Duration::from_millis(4);
const CUPTI_IS_TAKEN: &str =
    "no CUDA launch is captured, since another tool is using CUPTI\nhelp: switch off the profiler";
const CUPTI_IS_ABSENT: &str = "no CUDA launch is captured, since NVIDIA's CUPTI library was not found\n\
    help: install the CUDA toolkit or `pip install nvidia-cuda-cupti`, and set LANEWISE_CUPTI to its libcupti.so";
const LAUNCHED_BY_DEVICE: &str = "it is in a graph that the device may launch, where nothing can be held back";
const IN_CONDITIONAL_NODE: &str = "a graph has a conditional node, and launches inside that are not seen";
const UNREACHED: &str = "its graph takes too long to reach it, and the program cannot be kept waiting";
/// The `CUresult`s with which a driver turns one launch down and goes on: a bad value, too many registers or threads,
/// and a cooperative launch that is too large.
const REJECTIONS: [u64; 3] = [1, 701, 720];
/// A larger launch is not held for the search for races between streams.
const MAX_COMPARED_BYTES: usize = 64 << 20;

/// What all of a program's processes that load the hook share.
pub struct Hook<'a> {
    pub shared: &'a Shared<'a>,
    pub sources: Arc<Sources>,
    pub python: &'a Announced,
    /// Where each process logs the sources that it compiles as it runs.
    pub compile_logs: &'a Path,
}

impl Hook<'_> {
    /// Unless the person has named kernels or sources, which may leave most files out.
    pub fn compile_ahead(&self, process_id: u32) {
        let options = self.shared.options;
        if !options.choosing.kernels.is_empty() || !options.sources.is_empty() {
            return;
        }
        let Ok(path) = std::fs::read_link(format!("/proc/{process_id}/exe")) else { return };
        let Some(binary) = Binary::open(&path).filter(|binary| !binary.fat_binaries().is_empty()) else { return };
        // Asking the driver takes about as long as a small compile.
        let of_device = || self.shared.host.target(Language::Cuda, None).ok()?.compute_capability;
        if let Some(capability) = fatbin::only_architecture(binary.fat_binaries()).or_else(of_device) {
            self.sources.compile_ahead(&path, binary, capability);
        }
    }
}

struct Process<'a> {
    shared: &'a Shared<'a>,
    hook: &'a Hook<'a>,
    id: u32,
    wire: Wire,
    /// Each shadow keeps those of its own time.
    allocations: Arc<Allocations>,
    pools: Pools,
    textures: Textures,
    lookup: Lookup<'a>,
    /// By context, handle and name.
    kernels: HashMap<(u64, u64, String), Result<Arc<Loaded>, String>>,
    graph: Graph,
    shadows: Shadows,
    /// The chosen launches that the hook is waiting for, by their marks.
    awaited: HashMap<u64, Awaited>,
    history: History,
    steps: Steps<'a>,
}

struct Awaited {
    ticket: Ticket,
    /// For the search for races between streams.
    held: Option<(Arc<Kernel>, Launch)>,
}

/// The one whose nodes the hook is listing.
#[derive(Default)]
struct Graph {
    may_have_gates: bool,
    /// The ledger's indices of the kernels that have a gate in it.
    gated: HashSet<usize>,
}

/// How the hook is to go on with a launch.
#[derive(Default)]
struct Answer {
    mark: u64,
    /// For a graph's node, whether it gets a gate.
    is_awaited: bool,
    /// Whether to offer none of the kernel's later launches.
    is_last: bool,
    /// The hook gives these back when it tells of the launch's stream.
    kernel: usize,
    step: u64,
}

pub fn serve(wire: Wire, hook: &Hook, process_id: u32) -> Result<()> {
    let shared = hook.shared;
    let mut process = Process {
        shared,
        hook,
        id: process_id,
        wire,
        allocations: Arc::default(),
        pools: Pools::default(),
        textures: Textures::default(),
        lookup: Lookup::new(shared, &hook.sources, Compiles::new(hook.compile_logs, process_id)),
        kernels: HashMap::new(),
        graph: Graph::default(),
        shadows: Shadows::new()?,
        awaited: HashMap::new(),
        history: History::default(),
        steps: Steps::new(shared),
    };
    std::thread::scope(|scope| {
        scope.spawn(|| hook.compile_ahead(process_id));
        let outcome = process.listen();
        // A launch that is still running when its process is ended may have hung.
        if !matches!(outcome, Ok(true)) && !shared.has_stopped() {
            process.shadows.blame_running(shared, PROGRAM_ENDED, &process.history);
        }
        outcome.map(drop)
    })
}

impl Process<'_> {
    /// Says whether the process left of its own accord.
    fn listen(&mut self) -> Result<bool> {
        let shared = self.shared;
        let mut has_exited = false;
        let mut awake_until = Instant::now();
        while let Some(call) = self.wire.call_soon(awake_until)? {
            let wire = &mut self.wire;
            match call.as_str() {
                "start" => {
                    wire.order("done", &[BOARD_BYTES])?.put_bytes(self.shadows.board.path().as_bytes())?;
                    let cupti = hook::find_cupti(&self.hook.sources.nvcc).unwrap_or_default();
                    wire.put_bytes(cupti.as_os_str().as_encoded_bytes())?;
                }
                "problem" => shared.warn(if wire.text()? == "taken" { CUPTI_IS_TAKEN } else { CUPTI_IS_ABSENT }),
                "launch" | "ahead" | "held" | "node" | "recorded" => {
                    let offer = Offer::read(wire)?;
                    let Answer { mark, is_awaited, is_last, kernel, step } = match call.as_str() {
                        _ if self.hook.python.is_tuning(self.id) => Answer::default(),
                        "launch" => self.consider(offer),
                        "ahead" => self.foresee(&offer).map(|()| Answer::default())?,
                        "held" => self.consider_held(offer),
                        _ => self.consider_node(&offer, call == "node"),
                    };
                    self.wire.done(&[mark, is_awaited.into(), is_last.into(), kernel as u64, step])?;
                    if mark != 0 && !is_last {
                        awake_until = Instant::now() + AWAKE_TIME;
                    }
                }
                "ended" => {
                    let [mark, status, outcome] = wire.words()?;
                    self.hear_of_end(mark, status, outcome);
                    self.wire.done(&[])?;
                }
                "wanted" => {
                    let symbol = wire.text()?;
                    let has_room = wire.word()? == 0 || self.pools.has_room_to_record(&symbol);
                    let want = shared.ledger().peek(&symbol, || demangle(&symbol)).want;
                    wire.done(&[(want.is_chosen() && has_room && !self.hook.python.is_tuning(self.id)).into()])?;
                }
                "unreached" => {
                    let symbol = wire.text()?;
                    let ticket = shared.ledger().peek(&symbol, || demangle(&symbol));
                    shared.decided::<()>(ticket, Err(anyhow!(UNREACHED)));
                }
                "pools" => self.pools.now.extend(wire.bytes()?),
                "count" => {
                    let symbol = wire.text()?;
                    let launches = wire.word()?;
                    shared.ledger().count(&symbol, launches);
                }
                "free" => {
                    let call = wire.text()?;
                    let address = wire.word()?;
                    self.hear_of_free(&call, address)?;
                }
                "note" => self.steps.hear(wire, &self.allocations)?,
                "ptx" => self.lookup.loaded.push(wire.text()?),
                "texture" => self.textures.add(Use::Texture, wire.words()?),
                "surface" => self.textures.add(Use::Surface, wire.words()?),
                news => match (news, wire.words()?) {
                    ("exit", _) => has_exited = true,
                    ("fault", [status, _]) => self.hear_of_fault(status),
                    ("conditional", _) => shared.warn(IN_CONDITIONAL_NODE),
                    ("graph", [may, _]) => self.graph = Graph { may_have_gates: may != 0, gated: HashSet::new() },
                    ("texture-end", [context, handle]) => self.textures.remove(context, Use::Texture, handle),
                    ("surface-end", [context, handle]) => self.textures.remove(context, Use::Surface, handle),
                    ("array-end", [array, _]) => self.textures.remove_all_of(array),
                    (_, [address, bytes]) => {
                        if news != "freed" {
                            self.steps.add_allocation(address, bytes);
                        }
                        self.history.frees.forget(&(address..address + bytes));
                        follow(Arc::make_mut(&mut self.allocations), news, address, bytes)?;
                    }
                },
            }
        }
        Ok(has_exited)
    }

    /// `call` is the driver's name, and people know the runtime's.
    fn hear_of_free(&mut self, call: &str, address: u64) -> Result<()> {
        let name = call.split('_').next().unwrap_or(call).replace("cuMem", "cuda");
        if let Some(bytes) = self.allocations.get(&address) {
            self.history.frees.add(address..address + bytes, &name);
        }
        follow(Arc::make_mut(&mut self.allocations), "freed", address, 0)
    }

    fn hear_of_fault(&mut self, status: u64) {
        let event = format!("the device reported CUDA error {status}");
        if !self.shadows.blame_running(self.shared, &event, &self.history) {
            self.shared
                .warn(&format!("{event} in a graph, or in a kernel that is listed below as not kept or not chosen"));
        }
    }

    /// `status` is the call's own, and `outcome` the stream's once the kernel has had some time.
    fn hear_of_end(&mut self, mark: u64, status: u64, outcome: u64) {
        let Some(Awaited { ticket, held }) = self.awaited.remove(&mark) else { return };
        if REJECTIONS.contains(&status) {
            return self.shared.ledger().withdraw(ticket);
        }
        if outcome != 0 {
            return self.shared.settle(ticket);
        }
        self.shared.ledger().note_finished(ticket);
        let extents = self.shared.ledger().extents_of(ticket);
        let mut device = Device::new(&mut self.wire, &self.allocations);
        // The heap holds its allocator's own records too, which no replay would match.
        let is_heap = |address: &u64| self.history.heaps.values().any(|heap| heap.contains(address));
        let held = held.filter(|_| !extents.is_empty());
        let mut changed = Vec::new();
        for (address, bytes) in extents.into_iter().filter(|(address, _)| !is_heap(address)) {
            match textures::use_at(address) {
                Some(Use::Surface) => {}
                Some(Use::Texture) => self.shared.ledger().add_result(ticket, address, None),
                None if let Ok(contents) = device.read(Extent { address, bytes, is_written: true }) => {
                    self.shared.ledger().add_result(ticket, address, Some(&contents));
                    changed.extend(held.is_some().then_some((address, contents)));
                }
                None => {}
            }
        }
        if let Some((kernel, launch)) = held {
            let footprint = Footprint::Launch { kernel, launch: launch.into(), changed, ran_alone: false };
            self.steps.expect_launch(ticket.step, footprint);
        }
        self.shared.settle(ticket);
    }

    /// Finds a kernel's code before its graph runs. Unless particular launches are sought, one gate is enough for it.
    fn consider_node(&mut self, offer: &Offer, is_instantiated: bool) -> Answer {
        self.pools.record(&offer.symbol, &offer.configuration.arguments);
        let ticket = self.shared.ledger().peek(&offer.symbol, || demangle(&offer.symbol));
        if matches!(ticket.want, Want::Leave | Want::Watch { is_for_good: true }) {
            return Answer::default();
        }
        let loaded = match is_instantiated && !self.graph.may_have_gates {
            true => Err(anyhow!(LAUNCHED_BY_DEVICE)),
            false => self.load(offer),
        };
        let has_code = self.shared.decided(ticket, loaded).is_some();
        let needs_gate =
            |graph: &mut Graph| graph.gated.insert(ticket.kernel) || self.shared.options.choosing.is_selective();
        Answer { is_awaited: is_instantiated && has_code && needs_gate(&mut self.graph), ..Answer::default() }
    }

    /// Tells the hook what a graph's node will reach, as far as memory before the graph shows that.
    fn foresee(&mut self, offer: &Offer) -> Result<()> {
        let Ok(loaded) = self.load(offer) else { return Ok(()) };
        self.pools.recall(&offer.symbol, &offer.configuration.arguments);
        let allocations = with_pools(&self.allocations, &std::mem::take(&mut self.pools.now))?;
        let mut device = Device::new(&mut self.wire, &allocations);
        let early = loaded.copy(offer, &mut device, self.shared).map(|launch| launch.allocations).unwrap_or_default();
        let arguments = offer.configuration.arguments.iter().flat_map(|bytes| words(bytes));
        let pointers = arguments.chain(early.iter().map(|allocation| allocation.address));
        let extents = pointers.filter_map(|pointer| device.find(pointer)).chain(loaded.variables.values().copied());
        let mut sizes: BTreeMap<u64, u64> = extents.map(|extent| (extent.address, extent.bytes)).collect();
        if sizes.values().sum::<u64>() > self.shared.options.max_bytes {
            sizes.clear();
        }
        let pieces = sizes.iter().flat_map(|(&address, &bytes)| [address, bytes]);
        self.wire.order("foresee", &Vec::from_iter([sizes.len() as u64].into_iter().chain(pieces))).map(drop)
    }

    fn consider_held(&mut self, offer: Offer) -> Answer {
        let ticket = self.shared.ledger().arrive(&offer.symbol, || demangle(&offer.symbol));
        if ticket.want.is_chosen() {
            self.pools.recall(&offer.symbol, &offer.configuration.arguments);
            let followed = self.follow(ticket, offer);
            self.awaited.retain(|_, awaited| awaited.ticket.step != ticket.step);
            self.pools.now.clear();
            self.shared.decided(ticket, followed);
            self.shared.settle(ticket);
        }
        let next = self.shared.ledger().want_of(ticket.kernel);
        Answer { is_last: matches!(next, Want::Leave | Want::Watch { is_for_good: true }), ..Answer::default() }
    }

    fn consider(&mut self, offer: Offer) -> Answer {
        let ticket = self.shared.ledger().arrive(&offer.symbol, || demangle(&offer.symbol));
        let is_last = matches!(ticket.want, Want::Leave | Want::Watch { is_for_good: true });
        let followed = (ticket.want != Want::Leave).then(|| self.follow(ticket, offer));
        self.pools.now.clear();
        let answer = followed.and_then(|outcome| self.shared.decided(ticket, outcome));
        let answer = answer.unwrap_or(Answer { is_last, ..Answer::default() });
        Answer { is_last: is_last && answer.is_last, kernel: ticket.kernel, step: ticket.step, ..answer }
    }

    fn follow(&mut self, ticket: Ticket, offer: Offer) -> Result<Answer> {
        let loaded = self.load(&offer)?;
        let mark = Mark::new(ticket.kernel, ticket.number);
        self.find_heap(&offer, &loaded)?;
        let stream = offer.stream;
        let time = self.shadows.board.time_of(mark);
        if !ticket.want.is_chosen() {
            let is_last = !self.shadows.save(&mut self.wire, mark, time, offer, loaded, &self.allocations)?;
            return Ok(Answer { mark: mark.0, is_last, ..Answer::default() });
        }
        let mut held = None;
        let spare = self.shared.take_chosen(ticket, loaded.kernel.clone(), || {
            let allocations = with_pools(&self.allocations, &self.pools.now)?;
            let mut device = Device::settled(&mut self.wire, &allocations)?;
            let max_bytes = self.shared.options.max_bytes;
            let mut launch = loaded.copy(&offer, &mut device, self.shared)?;
            self.shadows.learn(mark, &offer, &launch, &device);
            if loaded.reads_textures {
                self.textures.add_to(&mut launch, offer.context, &loaded.kernel, &mut device, max_bytes)?;
            }
            self.history.add_to(&mut launch, offer.context);
            let bytes: usize = launch.allocations.iter().map(|allocation| allocation.bytes.len()).sum();
            held = (bytes <= MAX_COMPARED_BYTES && stream.is_some()).then(|| (loaded.kernel.clone(), launch.clone()));
            loaded.check_pointers(&launch, self.history.has_heap, self.shared.host).map(|()| launch)
        })?;
        self.shadows.remember(stream, mark, spare.map_or(Saved::Nothing, |spare| Saved::Whole(spare.into())));
        // The wait tells how long the kernel takes, before the program can queue a thousand more.
        self.awaited.insert(mark.0, Awaited { ticket, held });
        Ok(Answer { mark: mark.0, is_awaited: true, ..Answer::default() })
    }

    /// Before a context's first kernel that allocates, unless a graph is being held. The heap counts as one allocation.
    fn find_heap(&mut self, offer: &Offer, loaded: &Loaded) -> Result<()> {
        let allocates = loaded.kernel.plan.externals.iter().any(|name| name == "malloc");
        if allocates && offer.stream.is_some() && !self.history.heaps.contains_key(&offer.context) {
            let [start, end] = self.wire.order("heap", &[])?.words()?;
            follow(Arc::make_mut(&mut self.allocations), "allocated", start, end - start)?;
            self.history.heaps.insert(offer.context, start..end);
        }
        Ok(())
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
        if let Some(rebuilt) = self.hook.python.kernel(self.id, &offer.symbol, offer.function)? {
            self.shared.ledger().admit(&rebuilt.kernel)?;
            return Ok(Loaded::of_python(rebuilt));
        }
        let capability = self.wire.order("callers", &[])?.word()? as u32;
        let callers = self.wire.list(Wire::path)?;
        let sizes: Vec<u64> = offer.configuration.arguments.iter().map(|bytes| bytes.len() as u64).collect();
        let found = self.lookup.find(&offer.symbol, &callers, capability, &sizes)?;
        self.shared.ledger().admit(&found.kernel)?;
        self.history.has_heap |= found.kernel.compiled.module.function("malloc").is_some();
        Loaded::new(found, &mut self.wire, Arc::make_mut(&mut self.allocations))
    }
}
