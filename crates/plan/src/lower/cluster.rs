//! `mapa` and `getctarank`, as arithmetic on the addresses that [`PEER_SHIFT`] describes.

use lanewise_ptx::{Instruction, Operand, Register, Space, Type};

use crate::{Code, PEER_SHIFT, instruction, value};

/// The shared address, in 64 bits, that an operand of the instruction's own type and space holds.
fn shared_address(operand: &Operand, space: Space, ty: Type, code: &mut Code) -> Register {
    let given = code.compute(ty.untyped(), &format!("mov.{ty}"), [operand.clone()]);
    match (space, ty.bits()) {
        (Space::Generic, _) => value!(code, B64, "cvta.to.shared.u64", given),
        (_, 64) => given,
        _ => value!(code, B64, "cvt.u64.u32", given),
    }
}

/// The same shared address in the block of a rank.
pub fn in_block(address: Register, rank: &Operand, code: &mut Code) -> Register {
    let own_rank = code.special("%cluster_ctarank");
    let is_own = value!(code, Pred, "setp.eq.u32", rank, own_rank);
    let peer = value!(code, B32, "add.u32", rank, 1);
    let tag = value!(code, B32, "selp.b32", 0, peer, is_own);
    let high = value!(code, B64, "mul.wide.u32", tag, 1 << PEER_SHIFT);
    let low = value!(code, B64, "and.b64", address, (1 << PEER_SHIFT) - 1);
    value!(code, B64, "or.b64", high, low)
}

pub fn map(instruction: &Instruction, space: Space, ty: Type, code: &mut Code) -> Option<()> {
    let [to, address, rank] = &instruction.operands[..] else { return None };
    let address = shared_address(address, space, ty, code);
    let mapped = in_block(address, rank, code);
    code.push(match (space, ty.bits()) {
        (Space::Generic, _) => instruction!("cvta.shared.u64", to, mapped),
        (_, 64) => instruction!("mov.b64", to, mapped),
        _ => instruction!("cvt.u32.u64", to, mapped),
    });
    Some(())
}

pub fn rank_of(instruction: &Instruction, space: Space, ty: Type, code: &mut Code) -> Option<()> {
    let [to, address] = &instruction.operands[..] else { return None };
    let address = shared_address(address, space, ty, code);
    let narrow = value!(code, B32, "cvt.u32.u64", address);
    let tag = value!(code, B32, "shr.u32", narrow, i64::from(PEER_SHIFT));
    let is_own = value!(code, Pred, "setp.eq.u32", tag, 0);
    let own_rank = code.special("%cluster_ctarank");
    let peer = value!(code, B32, "sub.u32", tag, 1);
    code.push(instruction!("selp.b32", to, own_rank, peer, is_own));
    Some(())
}
