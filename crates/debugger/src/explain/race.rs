//! The words of the findings about two accesses that nothing orders, with the help that fits each case.

use lanewise_plan::{AccessKind, Action, Queue, Site};
use lanewise_program::Language;
use lanewise_ptx::op::{Fence, Op, Order, WarpOp};
use lanewise_trace::{Address, Fault, Witness};

use super::{Barrier, Explained, Explainer, explained};

impl Explainer<'_> {
    fn is_atomic(&self, site: Site) -> bool {
        let access = self.subject.access(site);
        access.is_some_and(|access| {
            access.kind == AccessKind::Atomic || !matches!(access.order().0, Order::Weak | Order::Volatile)
        })
    }

    fn has_sync(&self, is_wanted: impl Fn(Op) -> bool) -> bool {
        let mut steps = self.subject.plan.functions.iter().flat_map(|function| &function.steps);
        steps.any(|step| matches!(&step.action, Action::Sync(sync) if is_wanted(sync.instruction.op())))
    }

    fn is_shared(&self, address: Address) -> bool {
        address.is_in(&self.recording.run.layout.shared_window)
    }

    fn help_between_blocks(&self, sites: [Site; 2], address: Address) -> String {
        let block = self.subject.words().1;
        let is_opencl = self.subject.program.language == Language::OpenCl;
        let plain: Vec<Site> = sites.into_iter().filter(|&site| !self.is_atomic(site)).collect();
        match plain[..] {
            [] if is_opencl => "an atomic's scope leaves the other work-group out: use memory_scope_device".to_owned(),
            [] => {
                "an atomic's scope leaves the other block out: use device scope, as atomicAdd does and atomicAdd_block \
                   does not"
                    .to_owned()
            }
            _ if self.is_shared(address) => "no cluster.sync() or mbarrier separates these accesses".to_owned(),
            [site] => format!(
                "nothing orders the plain {} with another {block}'s atomic: make it atomic too, or move it to another launch",
                self.verb(site)
            ),
            _ if self.has_sync(|op| matches!(op, Op::Fence(Fence::Memory(..)))) => format!(
                "nothing orders two {block}s here: a flag does so only where a fence of device scope comes between the \
                 data and the flag, and the flag is atomic at that scope"
            ),
            _ => format!("nothing orders two {block}s: use an atomic, or give each its own element"),
        }
    }

    fn help_in_block(&self, missing: Barrier, address: Address) -> String {
        let language = self.subject.program.language;
        if missing == Barrier::Warp {
            let exchanges = |op: Op| matches!(op, Op::Warp(WarpOp::Shuffle(_) | WarpOp::Vote(_)));
            let reason = match self.has_sync(exchanges) {
                true => "a warp's lanes do not run in lockstep, shuffles and votes order no memory",
                false => "a warp's lanes do not run in lockstep",
            };
            return format!("{reason}, and no __syncwarp() or __syncthreads() separates these accesses");
        }
        let barrier = match (language, self.is_shared(address)) {
            (Language::OpenCl, true) => "barrier(CLK_LOCAL_MEM_FENCE)",
            (Language::OpenCl, false) => "barrier(CLK_GLOBAL_MEM_FENCE)",
            _ => self.barrier(),
        };
        format!("no {barrier} separates these accesses")
    }

    pub(super) fn race(&self, fault: &Fault, address: Address, other: Witness, is_certain: bool) -> Explained {
        let witness = fault.witness;
        let (element, buffer) = self.element(fault, 0, address);
        let sites = [witness.site, other.site];
        let verbs = sites.map(|site| self.verb(site));
        let [first, last] = [witness.block.min(other.block), witness.block.max(other.block)];
        let name = |block: u64| self.subject.block_name(block);
        let is_in_warp = witness.thread / 32 == other.thread / 32 && self.subject.program.language == Language::Cuda;
        let missing = if is_in_warp { Barrier::Warp } else { Barrier::Block };
        let (place, help) = match first == last {
            true => (format!("in {}", name(first)), self.help_in_block(missing, address)),
            false => (format!("between {} and {}", name(first), name(last)), self.help_between_blocks(sites, address)),
        };
        let found = match is_certain {
            true => explained("race", format!("race on {element} {place}"), help, &verbs),
            false => {
                let help = "these accesses write the same value, are volatile, or are bridged by a fence and an atomic: \
                            make sure that is meant";
                explained("possible-race", format!("possible race on {element} {place}"), help, &verbs)
            }
        };
        Explained { buffer, missing_barrier: (is_certain && first == last).then_some(missing), ..found }
    }

    fn missing_wait(&self, queue: Queue) -> &'static str {
        match queue {
            _ if self.subject.program.language == Language::OpenCl => "wait_group_events() on the copy's event",
            Queue::Copies => {
                "cp.async.wait_group that covers the copy's committed group (__pipeline_wait_prior, or a pipeline's \
                 consumer_wait)"
            }
            Queue::BulkCopies => "cp.async.bulk.wait_group that covers the copy's committed group",
            Queue::Products => "wgmma.wait_group that covers its committed group",
            Queue::Signalled => "wait on the copy's mbarrier",
        }
    }

    /// `other` is the copy's own access.
    pub(super) fn in_flight(&self, fault: &Fault, address: Address, other: Witness, queue: Queue) -> Explained {
        let witness = fault.witness;
        let (element, buffer) = self.element(fault, 0, address);
        let (state, label) = match (queue, self.verb(other.site)) {
            (Queue::Products, _) => ("a wgmma is still reading", "wgmma"),
            (_, "read") => ("is still being copied from", "copy"),
            _ => ("is still being copied", "copy"),
        };
        let message = format!("race on {element}, which {state}, in {}", self.subject.block_name(witness.block));
        let mut help = format!("no {} comes before this access", self.missing_wait(queue));
        if queue != Queue::Signalled && witness.thread != other.thread {
            help += &format!(": the thread that began it must wait, and then pass {}", self.barrier());
        }
        Explained { buffer, ..explained("race", message, help, &[self.verb(witness.site), label]) }
    }

    pub(super) fn peer_gone(&self, fault: &Fault, address: Address, peer: u64) -> Explained {
        let (element, buffer) = self.element(fault, 0, address);
        let verb = self.verb(fault.witness.site);
        let peer = self.subject.block_name(peer);
        let message = format!("{verb} of {element} in {peer}, which may have ended, by {}", self.who(fault.witness));
        let help = "a block's shared memory goes when it ends: call cluster.sync() after the last access to it";
        Explained { buffer, ..explained("race", message, help, &[verb]) }
    }

    pub(super) fn aliased(&self, fault: &Fault, address: Address, other: Witness, parameters: [u32; 2]) -> Explained {
        let (element, buffer) = self.element(fault, 0, address);
        let kernel = self.subject.symbols.kernel(&self.subject.launch.kernel);
        let name = |index: u32| {
            let parameter = kernel.and_then(|kernel| kernel.parameters.get(index as usize));
            parameter.map_or(format!("parameter {index}"), |parameter| format!("`{}`", parameter.name))
        };
        let [first, second] = [parameters[0].min(parameters[1]), parameters[0].max(parameters[1])].map(name);
        let message =
            format!("{element} is written, and is reached through both {first} and {second}, which are restrict");
        let help = "an optimised build may reorder these accesses or keep an old value: pass separate buffers, or drop \
                    the restrict";
        let verbs = [self.verb(fault.witness.site), self.verb(other.site)];
        Explained { buffer, ..explained("aliased-restrict", message, help, &verbs) }
    }
}
