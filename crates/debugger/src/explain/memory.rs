//! The words of the findings that are about an address, which they give its source name.

use std::ops::Range;

use lanewise_launch::{Freed, Permission};
use lanewise_plan::{AccessKind, Bounds, Home, Site};
use lanewise_ptx::Space;
use lanewise_symbols::{Location, Variable};
use lanewise_trace::{Address, Fault, Owner, ThreadId, Witness};

use super::{Explained, Explainer, counted, explained};
use crate::block::{Block, Point};
use crate::provenance::naming::local_at;
use crate::provenance::witness::{find_witness, unwritten_input};
use crate::subject::arrays::{Array, array_at, part_at, space_name};
use crate::subject::named::Named;
use crate::subject::witnesses;

/// An address this close to an array is taken to be meant for it.
const NEARBY_BYTES: u64 = 1 << 20;

fn distance(array: &Array, address: Address) -> String {
    let index = array.index_of(address);
    let length = array.len() as i64;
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
    pub(super) fn verb(&self, site: Site) -> &'static str {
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

    /// The array that an access was meant for.
    fn target(&self, site: Site, address: Address) -> Option<&Array<'a>> {
        let is_meant = |array: &&Array| match self.subject.access(site).map(|access| &access.bounds) {
            Some(Bounds::Argument { index, offset }) => array.argument == Some((*index, *offset)),
            Some(Bounds::Variable { name, .. }) => matches!(&array.region.owner, Owner::Variable(own) if own == name),
            _ => false,
        };
        let gap = |array: &&Array| {
            address
                .0
                .saturating_sub(array.region.addresses.end)
                .max(array.region.addresses.start.saturating_sub(address.0))
        };
        let nearest = || self.arrays.iter().filter(|array| array.is_user && gap(array) < NEARBY_BYTES).min_by_key(gap);
        self.arrays.iter().find(is_meant).or_else(|| array_at(&self.arrays, address)).or_else(nearest)
    }

    /// The witness's pass in the trace, where this run has it.
    fn traced(&self, fault: &Fault, place: usize) -> Option<(Block, Point)> {
        let witness = *witnesses(fault).get(place)?;
        let block = Block::new(self.subject.clone(), self.recording.clone(), witness.block)?;
        let point = find_witness(&block, witness, Some((fault, place)))?;
        Some((block, point))
    }

    /// The local variable that an access was meant for, and the offset into it where the trace has the frame.
    fn local(&self, fault: &Fault, place: usize, address: Address) -> Option<(Named, Option<i64>)> {
        let witness = *witnesses(fault).get(place)?;
        let (name, start) = match &self.subject.access(witness.site)?.bounds {
            Bounds::Variable { name, start, .. } => (name, start),
            &Bounds::Lent { start, .. } => {
                let ((block, point), thread) = (self.traced(fault, place)?, ThreadId(witness.thread));
                let start = block.last_logged(thread, block.activation(thread, point.position), start, point)?.1?;
                let (variable, _) = local_at(&block, thread, point, Address(start))?;
                return Some((variable, Some(address.past(Address(start)) as i64)));
            }
            _ => return None,
        };
        let mut variables = self.subject.symbols.scopes.iter().flat_map(|scope| &scope.variables);
        let is_it = |variable: &&Variable| matches!(&variable.locations[..], [(_, Location::Symbol(symbol, at))] if symbol == name && *at == *start as i64);
        let offset = || {
            let (block, point) = self.traced(fault, place)?;
            let frame =
                self.subject.plan[self.subject.plan[witness.site].function].homes.iter().find_map(
                    |home| match home {
                        Home::Memory { symbol, address } if symbol == name => Some(*address),
                        _ => None,
                    },
                )?;
            let base = block
                .last_logged(
                    ThreadId(witness.thread),
                    block.activation(ThreadId(witness.thread), point.position),
                    frame,
                    point,
                )?
                .1?;
            Some(address.past(Address(base) + *start) as i64)
        };
        variables.find(is_it).map(|variable| (Named::whole(variable.name.clone(), variable.ty.clone(), None), offset()))
    }

    /// The element's name, and its array's.
    pub(super) fn element(&self, fault: &Fault, place: usize, address: Address) -> (String, Option<String>) {
        let site = witnesses(fault)[place].site;
        let symbols = &self.subject.symbols;
        let is_local = address.is_in(&self.recording.run.layout.local_window);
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
            None => (format!("address {address}"), None),
        }
    }

    pub(super) fn out_of_bounds(&self, fault: &Fault, address: Address) -> Explained {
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
            _ if matches!(
                self.subject.access(witness.site).map(|access| &access.bounds),
                Some(Bounds::Lent { .. })
            ) =>
            {
                (
                    "outside the object that a caller passed".to_owned(),
                    "check the index against the size of what the caller passed".to_owned(),
                )
            }
            _ if address.is_in(&self.recording.run.layout.local_window) => (
                "outside every live frame".to_owned(),
                "the pointer may be to a local of a function that has returned: see where it came from".to_owned(),
            ),
            _ if address.0 < NEARBY_BYTES => {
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

    pub(super) fn use_after_free(&self, witness: Witness, address: Address, freed: &Freed) -> Explained {
        let verb = self.verb(witness.site);
        let Range { start, end } = freed.addresses;
        let message = format!(
            "{verb} at byte {} of {} that {} has freed, by {}",
            address.offset_in(&freed.addresses),
            counted(end - start, "byte"),
            freed.by,
            self.who(witness)
        );
        let help = "free the memory after its last use, in a stream that waits for that use";
        explained("use-after-free", message, help, &[verb])
    }

    pub(super) fn forbidden(&self, fault: &Fault, address: Address) -> Explained {
        let (element, buffer) = self.element(fault, 0, address);
        let launch = &self.subject.launch;
        let start = launch.allocation_at(address.0).map(|index| launch.allocations[index].address);
        let (access, flag) = match start.and_then(|start| launch.permissions.get(&start)) {
            Some(Permission::WriteOnly) => ("write-only", "CL_MEM_WRITE_ONLY"),
            _ => ("read-only", "CL_MEM_READ_ONLY"),
        };
        let verb = self.verb(fault.witness.site);
        let message = format!("{verb} of {element}, in a {access} buffer, by {}", self.who(fault.witness));
        let help = format!("the result is undefined: create the buffer with CL_MEM_READ_WRITE in place of {flag}");
        Explained { buffer, ..explained("out-of-bounds", message, help, &[verb]) }
    }

    pub(super) fn uninitialized(&self, fault: &Fault, origin: Option<(Witness, u64)>) -> Explained {
        let who = self.who(fault.witness);
        let Some(address) = origin.map(|(_, address)| Address(address)) else {
            let name = self
                .traced(fault, 0)
                .and_then(|(block, point)| unwritten_input(&block, ThreadId(fault.witness.thread), point));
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

    /// A struct or a vector may well be copied with its padding, or with members that are not in use.
    pub(super) fn unwritten_output(&self, fault: &Fault, address: Address) -> Option<Explained> {
        let (witness, (element, buffer)) = (fault.witness, self.element(fault, 0, address));
        let size = array_at(&self.arrays, address)?.element.scalar()?.bytes();
        let name =
            self.traced(fault, 0).and_then(|(block, point)| unwritten_input(&block, ThreadId(witness.thread), point));
        let source = name.map_or("a value that nothing has written".to_owned(), |name| {
            format!("`{name}`, which nothing has written,")
        });
        let message = format!("{} stores {source} in {element}", self.who(witness));
        let help = "the element is left with no meaning: give the value on every path, or skip the store";
        let found = Explained { buffer, ..explained("unwritten-output", message, help, &["stored", "read"]) };
        (size <= self.bytes(witness.site) && size > 1).then_some(found)
    }

    pub(super) fn misaligned(&self, fault: &Fault, address: Address) -> Explained {
        let witness = fault.witness;
        let who = self.who(fault.witness);
        let ((element, buffer), bytes, verb) =
            (self.element(fault, 0, address), self.bytes(witness.site), self.verb(witness.site));
        let message = format!(
            "misaligned {bytes}-byte {verb} at {element}, {} past a multiple of {bytes}, by {who}",
            counted(address.0 % bytes, "byte")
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
}
