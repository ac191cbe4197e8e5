//! What the copy engine does, as the loads and stores of the thread that asks for it, sixteen bytes at a time.

use lanewise_ptx::op::{AtomicOp, BulkCopy, Completion};
use lanewise_ptx::{Instruction, Operand, Register, Space, Type};

use super::{address_value, at, cluster, offset_by, tensor, words};
use crate::{Code, Event, Queue, instruction, value};

pub const CHUNK_BYTES: i64 = 16;
const MAX_CLUSTER_BLOCKS: i64 = 16;

/// A destination in shared memory may be any block's.
fn destination_suffix(space: Space) -> &'static str {
    if space == Space::Shared { ".shared::cluster" } else { ".global" }
}

/// Combines one element with what is at an address.
pub fn reduce(code: &mut Code, op: AtomicOp, ty: Type, space: Space, address: Operand, element: Operand) {
    let keeps_subnormals = if ty.is_float() && ty.bits() == 16 { ".noftz" } else { "" };
    let space = destination_suffix(space);
    let op = op.name();
    code.push(instruction!("red.relaxed.gpu{space}.{op}{keeps_subnormals}.{ty}", address, element));
}

/// Counts bytes at an `mbarrier`, after all that the thread has stored. The tensor cores read through another proxy.
fn complete(code: &mut Code, mbarrier: Register, bytes: &Operand) {
    code.push(instruction!("fence.proxy.async"));
    code.push(instruction!("fence.acq_rel.cluster"));
    code.note(Event::End, None);
    code.note(Event::Attach(Queue::Signalled), Some(mbarrier));
    code.push(instruction!("mbarrier.complete_tx.relaxed.cluster.shared::cluster.b64", at(mbarrier, 0), bytes));
}

pub fn copy(instruction: &Instruction, copy: BulkCopy, code: &mut Code) -> Option<()> {
    let [destination, source, rest @ ..] = &instruction.operands[..] else { return None };
    let (transfer, shared, rest) = match (copy.tensor_rank, copy.to) {
        (Some(rank), Space::Global) => (Transfer::Tensor(tensor::Copy::read(destination, rank, code)?), source, rest),
        (Some(rank), _) => (Transfer::Tensor(tensor::Copy::read(source, rank, code)?), destination, rest),
        (None, _) => {
            let (bytes, rest) = rest.split_first()?;
            let bytes = value!(code, B32, "mov.b32", bytes);
            (Transfer::Run { from: address_value(source, code)?, bytes }, destination, rest)
        }
    };
    let address = address_value(shared, code)?;
    if copy.completion == Completion::Group {
        code.in_flight(Queue::BulkCopies, |code| transfer.write(copy, address, code));
        return Some(());
    }
    let mbarrier = address_value(rest.first()?, code)?;
    let send = |code: &mut Code, address: Register, mbarrier: Register| {
        code.note(Event::Begin(Queue::Signalled), None);
        let bytes = transfer.write(copy, address, code);
        complete(code, mbarrier, &bytes.into());
    };
    if !copy.multicasts {
        send(code, address, mbarrier);
        return Some(());
    }
    let narrow = value!(code, B16, "mov.b16", rest.get(1)?);
    let blocks = value!(code, B32, "cvt.u32.u16", narrow);
    let n_ranks = value!(code, B32, "mov.b32", MAX_CLUSTER_BLOCKS);
    code.count_to(n_ranks, |code, rank| {
        let bit = value!(code, B32, "bfe.u32", blocks, rank, 1);
        let is_named = value!(code, Pred, "setp.ne.u32", bit, 0);
        code.only_if(is_named, |code| {
            let [address, mbarrier] = [address, mbarrier].map(|shared| cluster::in_block(shared, &rank.into(), code));
            send(code, address, mbarrier);
        });
    });
    Some(())
}

enum Transfer {
    Run { from: Register, bytes: Register },
    Tensor(tensor::Copy),
}

impl Transfer {
    /// `address` is a run's destination, or the end of a tensor copy that is in shared memory. Gives the bytes moved.
    fn write(&self, copy: BulkCopy, address: Register, code: &mut Code) -> Register {
        match self {
            Self::Tensor(tensor) => tensor.write(copy, address, code),
            &Self::Run { from, bytes } => {
                run(copy, address, from, bytes, code);
                bytes
            }
        }
    }
}

fn run(copy: BulkCopy, to: Register, from: Register, bytes: Register, code: &mut Code) {
    let from_space = copy.from.name();
    let to_space = destination_suffix(copy.to);
    let step = copy.reduction.and_then(|(_, ty)| ty).map_or(CHUNK_BYTES, |ty| ty.bytes().into());
    let count = value!(code, B32, "div.u32", bytes, step);
    let has_any = value!(code, Pred, "setp.gt.s32", bytes, 0);
    code.only_if(has_any, |code| {
        code.count_to(count, |code, index| {
            let done = value!(code, B32, "mul.lo.u32", index, step);
            let [to, from] = [to, from].map(|start| at(offset_by(code, start, done), 0));
            if let Some((op, Some(ty))) = copy.reduction {
                let element = code.compute(ty.untyped(), &format!("ld.{from_space}.{}", ty.untyped()), [from]);
                return reduce(code, op, ty, copy.to, to, element.into());
            }
            let (_, data) = words(&[Type::B32; 4].map(|ty| code.register(ty)));
            code.push(instruction!("ld.{from_space}.v4.b32", data, from));
            code.push(instruction!("st{to_space}.v4.b32", to, data));
        })
    });
}

/// `st.async` and `red.async`.
pub fn remote(instruction: &Instruction, ty: Type, reduction: Option<AtomicOp>, code: &mut Code) -> Option<()> {
    let [destination, data, mbarrier] = &instruction.operands[..] else { return None };
    let n_elements = data.elements().len();
    let mbarrier = address_value(mbarrier, code)?;
    code.note(Event::Begin(Queue::Signalled), None);
    match reduction {
        Some(op) => reduce(code, op, ty, Space::Shared, destination.clone(), data.clone()),
        None if n_elements == 1 => code.push(instruction!("st.shared::cluster.{ty}", destination, data)),
        None => code.push(instruction!("st.shared::cluster.v{n_elements}.{ty}", destination, data)),
    }
    complete(code, mbarrier, &Operand::Int(i64::from(ty.bytes()) * n_elements as i64));
    Some(())
}
