//! The far side of the hook in a program that runs on an NVIDIA GPU: it follows allocations, and copies launches.

mod allocations;
mod binary;
mod board;
pub mod builds;
mod confirm;
mod copy;
mod hook;
mod loaded;
mod lookup;
mod nvrtc;
mod search;
mod shadow;
mod sources;
mod textures;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use lanewise_symbols::demangle;

use self::allocations::{Allocations, follow, with_pools};
use self::board::{BOARD_BYTES, Mark};
use self::copy::{Device, Offer};
pub use self::hook::{library as hook_library, system_toolkits};
use self::loaded::Loaded;
use self::lookup::Lookup;
use self::shadow::{Saved, Shadows};
pub use self::sources::Sources;
use self::textures::{Textures, Use};
use crate::choose::Want;
use crate::gather::{Extent, Memory};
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
const LAUNCHED_BY_DEVICE: &str = "it is in a graph that the device may launch, where nothing can be held back";
/// The `CUresult`s with which a driver turns one launch down and goes on: a bad value, too many registers or threads,
/// and a cooperative launch that is too large.
const REJECTIONS: [u64; 3] = [1, 701, 720];

struct Process<'a> {
    shared: &'a Shared<'a>,
    id: u32,
    wire: Wire,
    /// Each shadow keeps those of its own time.
    allocations: Arc<Allocations>,
    /// What PyTorch's and CuPy's allocators have just said of their blocks, for the launch that is offered next.
    pools: Vec<u8>,
    textures: Textures,
    lookup: Lookup<'a>,
    /// By context, handle and name.
    kernels: HashMap<(u64, u64, String), Result<Arc<Loaded>, String>>,
    graph: Graph,
    shadows: Shadows,
    /// The chosen launches that the hook is waiting for, by their marks.
    awaited: HashMap<u64, Ticket>,
    /// Whether some kernel so far could call `malloc`.
    has_heap: bool,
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
}

pub fn serve(wire: Wire, shared: &Shared, process_id: u32) -> Result<()> {
    let mut process = Process {
        shared,
        id: process_id,
        wire,
        allocations: Arc::default(),
        pools: Vec::new(),
        textures: Textures::default(),
        lookup: Lookup::new(shared, process_id),
        kernels: HashMap::new(),
        graph: Graph::default(),
        shadows: Shadows::new()?,
        awaited: HashMap::new(),
        has_heap: false,
    };
    std::thread::scope(|scope| {
        scope.spawn(|| std::fs::read_link(format!("/proc/{process_id}/exe")).map(|path| shared.compile_ahead(&path)));
        let outcome = process.listen();
        // A launch that is still running when its process is ended may have hung.
        if !matches!(outcome, Ok(true)) && !shared.has_stopped() {
            process.shadows.blame_running(shared, PROGRAM_ENDED, process.has_heap);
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
                    wire.put_bytes(hook::find_cupti().unwrap_or_default().as_os_str().as_encoded_bytes())?;
                }
                "problem" => shared.warn(if wire.text()? == "taken" { CUPTI_IS_TAKEN } else { CUPTI_IS_ABSENT }),
                "launch" | "held" | "node" | "recorded" => {
                    let offer = Offer::read(wire)?;
                    let Answer { mark, is_awaited, is_last } = match call.as_str() {
                        _ if shared.python.is_tuning(self.id) => Answer::default(),
                        "launch" => self.consider(offer),
                        "held" => self.consider_held(offer),
                        _ => self.consider_node(&offer, call == "node"),
                    };
                    self.wire.done(&[mark, is_awaited.into(), is_last.into()])?;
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
                    let is_wanted = !shared.python.is_tuning(self.id)
                        && shared.ledger().peek(&symbol, || demangle(&symbol)).want.is_chosen();
                    wire.done(&[is_wanted.into()])?;
                }
                "pools" => self.pools.extend(wire.bytes()?),
                "count" => {
                    let (symbol, launches) = (wire.text()?, wire.word()?);
                    shared.ledger().count(&symbol, launches);
                }
                "ptx" => self.lookup.loaded.push(wire.text()?),
                "texture" => self.textures.add(Use::Texture, wire.words()?),
                "surface" => self.textures.add(Use::Surface, wire.words()?),
                news => match (news, wire.words()?) {
                    ("exit", _) => has_exited = true,
                    ("fault", [status, _]) => self.hear_of_fault(status),
                    ("graph", [may, _]) => self.graph = Graph { may_have_gates: may != 0, gated: HashSet::new() },
                    ("texture-end", [context, handle]) => self.textures.remove(context, Use::Texture, handle),
                    ("surface-end", [context, handle]) => self.textures.remove(context, Use::Surface, handle),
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

    /// `status` is the call's own, and `outcome` the stream's once the kernel has had some time.
    fn hear_of_end(&mut self, mark: u64, status: u64, outcome: u64) {
        let Some(ticket) = self.awaited.remove(&mark) else { return };
        if REJECTIONS.contains(&status) {
            return self.shared.ledger().withdraw(ticket);
        }
        let extents = if outcome == 0 { self.shared.ledger().extents_of(ticket) } else { Vec::new() };
        let mut device = Device::new(&mut self.wire, &self.allocations);
        // A texture's pixels are at addresses of lanewise's own.
        for (address, bytes) in extents.into_iter().filter(|(address, _)| !textures::is_copy(*address)) {
            if let Ok(contents) = device.read(Extent { address, bytes, is_written: true }) {
                self.shared.ledger().add_result(ticket, address, &contents);
            }
        }
        self.shared.settle(ticket);
    }

    /// Finds a kernel's code before its graph runs. Unless particular launches are sought, one gate is enough for it.
    fn consider_node(&mut self, offer: &Offer, is_instantiated: bool) -> Answer {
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

    fn consider_held(&mut self, offer: Offer) -> Answer {
        let ticket = self.shared.ledger().arrive(&offer.symbol, || demangle(&offer.symbol));
        if ticket.want.is_chosen() {
            let followed = self.follow(ticket, offer);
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
        self.pools.clear();
        let answer = followed.and_then(|outcome| self.shared.decided(ticket, outcome));
        self.awaited.extend(answer.as_ref().filter(|it| it.is_awaited).map(|it| (it.mark, ticket)));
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
            let allocations = with_pools(&self.allocations, &self.pools)?;
            let mut device = Device::settled(&mut self.wire, &allocations)?;
            let max_bytes = self.shared.options.max_bytes;
            let mut launch = loaded.copy(&offer, &mut device, self.shared)?;
            self.shadows.learn(mark, &offer, &launch, &device);
            if loaded.reads_textures {
                self.textures.add_to(&mut launch, offer.context, &loaded.kernel, &mut device, max_bytes)?;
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
        if let Some(rebuilt) = self.shared.python.kernel(self.id, &offer.symbol, offer.function)? {
            self.shared.ledger().admit(&rebuilt.kernel)?;
            return Ok(Loaded::of_python(rebuilt));
        }
        let (capability, callers) = (self.wire.order("callers", &[])?.word()? as u32, self.wire.list(Wire::path)?);
        let sizes: Vec<u64> = offer.arguments.iter().map(|it| it.len() as u64).collect();
        let found = self.lookup.find(&offer.symbol, &callers, capability, &sizes)?;
        self.shared.ledger().admit(&found.kernel)?;
        self.has_heap |= found.kernel.compiled.module.function("malloc").is_some();
        Loaded::new(found, &mut self.wire, Arc::make_mut(&mut self.allocations))
    }
}
