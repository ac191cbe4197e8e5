//! The words of a finding: what happened, to which element, and what to try.

use std::sync::Arc;

use lanewise_plan::{AccessKind, Action, Bounds, Callee, Home, Probe, Site};
use lanewise_program::Language;
use lanewise_ptx::Space;
use lanewise_symbols::{Location, Variable};
use lanewise_trace::{Fault, FaultKind, Owner, Witness};

use crate::Recording;
use crate::arrays::{Array, array_at, part_at, space_name};
use crate::block::{Block, Point};
use crate::questions::findings::witnesses;
use crate::subject::Subject;

/// An address this close to an array is taken to be meant for it.
const NEARBY_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Explained {
    pub kind: &'static str,
    pub message: String,
    pub help: String,
    pub buffer: Option<String>,
    /// One for each witness.
    pub labels: Vec<String>,
}

pub struct Explainer<'a> {
    subject: &'a Arc<Subject>,
    recording: &'a Recording,
    arrays: Vec<Array<'a>>,
}

fn explained(kind: &'static str, message: String, help: impl Into<String>, labels: &[&str]) -> Explained {
    Explained {
        kind,
        message,
        help: help.into(),
        buffer: None,
        labels: labels.iter().map(|&label| label.to_owned()).collect(),
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `0-7, 12`
fn lane_list(mask: u32) -> String {
    let lanes: Vec<u32> = (0..32).filter(|lane| mask >> lane & 1 == 1).collect();
    let run =
        |run: &[u32]| if let [only] = run { only.to_string() } else { format!("{}-{}", run[0], run[run.len() - 1]) };
    lanes.chunk_by(|lane, next| lane + 1 == *next).map(run).collect::<Vec<_>>().join(", ")
}

fn distance(array: &Array, address: u64) -> String {
    let (index, length) = (array.index_of(address), array.len() as i64);
    let size = counted(array.len(), "element");
    match index.saturating_sub(length) {
        _ if index < 0 => format!("{} before the start", counted(index.unsigned_abs(), "element")),
        0 => format!("one past the end of its {size}"),
        past @ 1.. => format!("{} past the end of its {size}", past.saturating_add(1)),
        _ if array.region.space == Space::Const => "which is constant".to_owned(),
        _ => format!("reaching past the end of its {size}"),
    }
}

impl<'a> Explainer<'a> {
    pub fn new(subject: &'a Arc<Subject>, recording: &'a Recording) -> Self {
        Self { subject, recording, arrays: subject.arrays(&recording.run.layout) }
    }

    fn verb(&self, site: Site) -> &'static str {
        match self.subject.access(site).map(|access| access.kind) {
            Some(AccessKind::Load) => "read",
            Some(AccessKind::Store) => "write",
            Some(AccessKind::Atomic) => "atomic update",
            _ => "access",
        }
    }

    fn bytes(&self, site: Site) -> u64 {
        self.subject.access(site).map_or(1, |access| access.bytes.into())
    }

    fn who(&self, witness: Witness) -> String {
        format!("{} of {}", self.subject.thread_name(witness.thread), self.subject.block_name(witness.block))
    }

    fn barrier(&self) -> &'static str {
        match self.subject.program.language {
            Language::Cuda => "__syncthreads()",
            Language::OpenCl => "barrier()",
            Language::Amp => "barrier.wait()",
        }
    }

    /// The array that an access was meant for.
    fn target(&self, site: Site, address: u64) -> Option<&Array<'a>> {
        let is_meant = |array: &&Array| match self.subject.access(site).map(|access| &access.bounds) {
            Some(Bounds::Argument { index, offset }) => array.argument == Some((*index, *offset)),
            Some(Bounds::Variable { name, .. }) => matches!(&array.region.owner, Owner::Variable(own) if own == name),
            _ => false,
        };
        let gap = |array: &&Array| {
            address.saturating_sub(array.region.addresses.end).max(array.region.addresses.start.saturating_sub(address))
        };
        let nearest = || self.arrays.iter().filter(|array| array.is_user && gap(array) < NEARBY_BYTES).min_by_key(gap);
        self.arrays.iter().find(is_meant).or_else(|| array_at(&self.arrays, address)).or_else(nearest)
    }

    /// The witness's pass in the trace, where this run has it.
    fn traced(&self, fault: &Fault, place: usize) -> Option<(Block, Point)> {
        let witness = *witnesses(fault).get(place)?;
        let block = Block::new(self.subject.clone(), self.recording.clone(), witness.block)?;
        let point = block.find_witness(witness, Some((fault, place)))?;
        Some((block, point))
    }

    /// The local variable that an access was meant for, and the offset into it where the trace has the frame.
    fn local(&self, fault: &Fault, place: usize, address: u64) -> Option<(&'a Variable, Option<i64>)> {
        let witness = *witnesses(fault).get(place)?;
        let Bounds::Variable { name, start, .. } = &self.subject.access(witness.site)?.bounds else { return None };
        let mut variables = self.subject.symbols.scopes.iter().flat_map(|scope| &scope.variables);
        let is_it = |own: &&Variable| matches!(&own.locations[..], [(_, Location::Symbol(symbol, at))] if symbol == name && *at == *start as i64);
        let offset = || {
            let (block, point) = self.traced(fault, place)?;
            let frame =
                self.subject.plan[self.subject.plan[witness.site].function].homes.iter().find_map(
                    |home| match home {
                        Home::Memory { symbol, address } if symbol == name => Some(*address),
                        _ => None,
                    },
                )?;
            let base =
                block.last_logged(witness.thread, block.activation(witness.thread, point.position), frame, point)?.1?;
            Some(address.wrapping_sub(base).wrapping_sub(*start) as i64)
        };
        variables.find(is_it).map(|variable| (variable, offset()))
    }

    /// The element's name, and its array's.
    fn element(&self, fault: &Fault, place: usize, address: u64) -> (String, Option<String>) {
        let (site, symbols) = (witnesses(fault)[place].site, &self.subject.symbols);
        let is_local = self.recording.run.layout.local_window.contains(&address);
        if let Some((variable, offset)) =
            self.local(fault, place, address).filter(|_| is_local || self.target(site, address).is_none())
        {
            let path = match (offset, variable.ty.plain()) {
                (Some(offset), _) if (0..variable.ty.bytes() as i64).contains(&offset) => {
                    part_at(symbols, &variable.ty, offset as u64, self.bytes(site)).0
                }
                (Some(offset), lanewise_symbols::Type::Array { of, .. }) => {
                    format!("[{}]", offset.div_euclid(of.bytes().max(1) as i64))
                }
                _ => String::new(),
            };
            return (format!("{}{path}", variable.name), Some(variable.name.clone()));
        }
        match self.target(site, address).filter(|array| !is_local && array.region.owner != Owner::Heap) {
            Some(array) => (array.name_at(symbols, address, self.bytes(site)), Some(array.name.clone())),
            None if is_local => ("a local variable".to_owned(), None),
            None => (format!("address {address:#x}"), None),
        }
    }

    fn out_of_bounds(&self, fault: &Fault, address: u64) -> Explained {
        let (witness, (element, buffer)) = (fault.witness, self.element(fault, 0, address));
        let array = self.target(witness.site, address).filter(|array| Some(&array.name) == buffer.as_ref());
        let (why, help) = match (array, self.local(fault, 0, address)) {
            (Some(array), _) => (
                distance(array, address),
                format!("check the index against the length of {}, which is {}", array.name, array.len()),
            ),
            (None, Some((variable, _))) => (
                format!("outside the local `{}`", variable.ty),
                format!("check the index against the size of {}", variable.name),
            ),
            _ if address < NEARBY_BYTES => {
                ("through a null pointer".to_owned(), "see where the pointer came from".to_owned())
            }
            _ => (
                "which is in no buffer".to_owned(),
                "the pointer may be unset, freed, or the host's: see where it came from".to_owned(),
            ),
        };
        let verb = self.verb(witness.site);
        let message = format!("out-of-bounds {verb} of {element}, {why}, by {}", self.who(witness));
        Explained { buffer, ..explained("out-of-bounds", message, help, &[verb]) }
    }

    fn race(&self, fault: &Fault, address: u64, other: Witness, is_certain: bool) -> Explained {
        let (subject, witness, (element, buffer)) = (self.subject, fault.witness, self.element(fault, 0, address));
        let verbs = [self.verb(witness.site), self.verb(other.site)];
        let (place, help) = if witness.block != other.block {
            let blocks =
                [witness.block.min(other.block), witness.block.max(other.block)].map(|block| subject.block_name(block));
            (
                format!("between {} and {}", blocks[0], blocks[1]),
                format!("nothing orders two {}s: use an atomic, or give each its own element", subject.words().1),
            )
        } else if witness.thread / 32 == other.thread / 32 && subject.program.language == Language::Cuda {
            (format!("in {}", subject.block_name(witness.block)), "a warp's lanes do not run in lockstep, and no __syncwarp() or __syncthreads() separates these accesses".to_owned())
        } else {
            (
                format!("in {}", subject.block_name(witness.block)),
                format!("no {} separates these accesses", self.barrier()),
            )
        };
        let found = match is_certain {
            true => explained("race", format!("race on {element} {place}"), help, &verbs),
            false => {
                let help = "these accesses write the same value, are volatile, or are bridged by a fence and an atomic: make sure that is meant";
                explained("possible-race", format!("possible race on {element} {place}"), help, &verbs)
            }
        };
        Explained { buffer, ..found }
    }

    fn uninitialized(&self, fault: &Fault, origin: Option<(Witness, u64)>) -> Explained {
        let who = self.who(fault.witness);
        let Some((_, address)) = origin else {
            let name =
                self.traced(fault, 0).and_then(|(block, point)| block.unwritten_input(fault.witness.thread, point));
            let message = format!(
                "{who} uses {} before it is assigned",
                name.map_or("a variable".to_owned(), |name| format!("`{name}`"))
            );
            return explained("uninitialized", message, "give it a value on every path that leads here", &["used"]);
        };
        let (element, buffer) = self.element(fault, 1, address);
        let help = match array_at(&self.arrays, address).map(|array| array.region.space) {
            Some(Space::Shared) => format!(
                "{} memory starts with no value: write every element that is read, then {}",
                space_name(self.subject, Space::Shared),
                self.barrier()
            ),
            Some(_) => "fill the buffer before the launch, or write the element before it is read".to_owned(),
            None => "give it a value on every path that leads here".to_owned(),
        };
        Explained {
            buffer,
            ..explained(
                "uninitialized",
                format!("{who} uses {element}, which nothing has written"),
                help,
                &["used", "read"],
            )
        }
    }

    fn hang(&self, fault: &Fault, groups: &[(Witness, u32)], message: String, help: &str) -> Explained {
        let label = |witness: Witness| {
            let count = groups
                .iter()
                .find(|(own, _)| (own.site, own.caller) == (witness.site, witness.caller))
                .map_or(1, |group| group.1);
            let is_waiting = matches!(self.subject.plan.step(witness.site).action, Action::Sync(_));
            format!(
                "{} {}",
                counted(count.into(), self.subject.words().0),
                if is_waiting { "waiting" } else { "running" }
            )
        };
        Explained {
            labels: witnesses(fault).into_iter().map(label).collect(),
            ..explained("step-limit", message, help, &[])
        }
    }

    fn warp_mask(&self, witness: Witness, mask: u32, present: u32, source: Option<u32>) -> Explained {
        let (who, lane) = (self.who(witness), witness.thread % 32);
        let (message, help) = match source {
            _ if mask >> lane & 1 == 0 => (
                format!("{who} is lane {lane}, and passes the mask {mask:#010x}, which leaves it out"),
                "each lane must be in the mask that it passes",
            ),
            Some(source) => (
                format!("{who} reads lane {source}, which does not take part under the mask {mask:#010x}"),
                "shuffle only from lanes that are in the mask and get here",
            ),
            None => (
                format!(
                    "{who} passes the mask {mask:#010x}, and lanes {} do not come with that mask",
                    lane_list(mask & !present)
                ),
                "every lane in the mask must make the same call with the same mask",
            ),
        };
        explained("bad-warp-mask", message, help, &["warp operation"])
    }

    fn nan(&self, witness: Witness) -> Explained {
        let info = self.subject.plan[witness.site];
        let earlier = self.subject.plan[info.function].steps[..info.step as usize].iter().rev();
        let operation = earlier
            .map(|step| &step.action)
            .find(|action| !matches!(action, Action::Probe(Probe::Log { .. } | Probe::Enter(_) | Probe::Nan { .. })));
        let named = |name: &str| lanewise_symbols::demangle(name).trim_start_matches("__nv_").to_owned();
        let (what, cause) = match operation {
            Some(Action::Compute(instruction)) => match instruction.opcode.as_str() {
                "add" => ("an addition".to_owned(), "inf + -inf"),
                "sub" => ("a subtraction".to_owned(), "inf - inf"),
                "mul" => ("a multiplication".to_owned(), "0 * inf"),
                "div" => ("a division".to_owned(), "0 / 0 or inf / inf"),
                "fma" | "mad" => ("a multiply-add".to_owned(), "0 * inf or inf - inf"),
                other => (other.to_owned(), "an argument outside the function's domain"),
            },
            Some(Action::Call(call)) => match &call.callee {
                Callee::Function(id) => {
                    (named(&self.subject.plan[*id].name), "an argument outside the function's domain")
                }
                Callee::External(name) => (named(name), "an argument outside the function's domain"),
                Callee::Pointer(_) => ("a call".to_owned(), "an argument outside the function's domain"),
            },
            _ => ("an operation".to_owned(), "an infinity or a zero"),
        };
        let message = format!("{what} makes a NaN from operands that are not NaN, in {}", self.who(witness));
        explained("nan", message, format!("that takes {cause}: see where the operands came from"), &["first NaN"])
    }

    pub fn explain(&self, fault: &Fault) -> Explained {
        let (subject, witness) = (self.subject, fault.witness);
        let (who, (thread, block)) = (self.who(witness), subject.words());
        match &fault.kind {
            FaultKind::OutOfBounds { address } => self.out_of_bounds(fault, *address),
            FaultKind::Misaligned { address } => {
                let ((element, buffer), bytes, verb) =
                    (self.element(fault, 0, *address), self.bytes(witness.site), self.verb(witness.site));
                let message = format!(
                    "misaligned {bytes}-byte {verb} at {element}, {} past a multiple of {bytes}, by {who}",
                    counted(address % bytes, "byte")
                );
                Explained {
                    buffer,
                    ..explained(
                        "misaligned",
                        message,
                        format!(
                            "a {bytes}-byte access needs an address that is a multiple of {bytes}: check the cast and the offset"
                        ),
                        &[verb],
                    )
                }
            }
            FaultKind::Assert { condition } => explained(
                "assert",
                format!("assertion `{condition}` fails in {who}"),
                "look at this thread's values on the line",
                &["fails"],
            ),
            FaultKind::Trap => explained(
                "assert",
                format!("{who} traps"),
                "the code calls __trap(), or calls through a pointer that is no function",
                &["trap"],
            ),
            FaultKind::StackOverflow => explained(
                "step-limit",
                format!("{who} overflows its stack"),
                "check that the recursion ends",
                &["call"],
            ),
            FaultKind::BadFree { address } => explained(
                "out-of-bounds",
                format!("{who} frees {address:#x}, which malloc did not give or has taken back"),
                "free each block once, by the pointer that malloc gave",
                &["free"],
            ),
            FaultKind::StepLimit { others } => {
                let message =
                    format!("{who} is still looping after {} passes, so the grid was stopped", subject.launch.fuel);
                self.hang(
                    fault,
                    others,
                    message,
                    "check the loop's way out; if it really is this long, raise `fuel` in the launch",
                )
            }
            FaultKind::Deadlock { waiting } => {
                let message =
                    format!("deadlock in {}: every {thread} waits for another", subject.block_name(witness.block));
                self.hang(fault, waiting, message, "all that a barrier or a warp mask names must reach that same call")
            }
            FaultKind::DivergentBarrier { absent } => {
                let is_waiting = matches!(subject.plan.step(absent.site).action, Action::Sync(_));
                let message =
                    format!("{who} waits at a barrier that {} does not reach", subject.thread_name(absent.thread));
                let help = format!(
                    "every {thread} of a {block} must reach the same {}: take it out of the branch",
                    self.barrier()
                );
                explained(
                    "divergent-barrier",
                    message,
                    help,
                    &["waits", if is_waiting { "waits here instead" } else { "finishes instead" }],
                )
            }
            FaultKind::BadWarpMask { mask, present, source } => self.warp_mask(witness, *mask, *present, *source),
            FaultKind::Race { address, other, is_certain } => self.race(fault, *address, *other, *is_certain),
            FaultKind::Uninitialized { origin } => self.uninitialized(fault, *origin),
            FaultKind::Nan => self.nan(witness),
        }
    }
}
