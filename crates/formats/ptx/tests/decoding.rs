//! Spellings from the PTX manual, and what each must mean.

use lanewise_ptx::op::*;
use lanewise_ptx::{Instruction, Space, Type};

fn order(spelling: &str) -> (Order, Scope) {
    match Op::decode(spelling) {
        Op::Memory(Memory { order, scope, .. }) | Op::Mbarrier(Mbarrier { order, scope, .. }) => (order, scope),
        Op::Fence(Fence::Memory(order, scope)) => (order, scope),
        other => panic!("{spelling} is {other:?}"),
    }
}

#[test]
fn an_order_or_a_scope_that_is_left_out_has_the_manuals_default() {
    assert_eq!(order("ld.global.nc.L1::no_allocate.L2::128B.v4.f32"), (Order::Weak, Scope::Thread));
    assert_eq!(order("st.volatile.shared.u32"), (Order::Volatile, Scope::System));
    assert_eq!(order("ld.acquire.cta.b32"), (Order::Acquire, Scope::Block));
    assert_eq!(order("atom.global.add.noftz.f16x2"), (Order::Relaxed, Scope::Device));
    assert_eq!(order("atom.cta.add.s32"), (Order::Relaxed, Scope::Block));
    assert_eq!(order("red.release.sys.global.max.u64"), (Order::Release, Scope::System));
    assert_eq!(order("mbarrier.arrive.expect_tx.shared::cta.b64"), (Order::Release, Scope::Block));
    assert_eq!(order("mbarrier.try_wait.parity.relaxed.cluster.shared.b64"), (Order::Relaxed, Scope::Cluster));
    assert_eq!(order("membar.gl"), (Order::Sequential, Scope::Device));
    assert_eq!(order("fence.cta"), (Order::AcquireRelease, Scope::Block));
}

#[test]
fn one_unknown_word_makes_an_instruction_opaque_with_its_effects() {
    let effects = |spelling| match Op::decode(spelling) {
        Op::Opaque(effects) => (effects.writes_memory, effects.meets_warp, effects.spaces[0]),
        other => panic!("{spelling} is {other:?}"),
    };
    assert_eq!(effects("fma.rn.oob.f16"), (false, false, Space::Generic));
    assert_eq!(effects("st.bulk.weak.shared::cta"), (true, false, Space::Shared));
    assert_eq!(effects("mma.sp.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32"), (false, true, Space::Generic));
}

#[test]
fn a_conversion_tells_rounding_to_a_whole_number_from_rounding_to_a_float() {
    let finish = Finish { rounding: Rounding::Zero, ..Finish::PLAIN };
    let convert = |to, is_integral| Op::Convert { to, from: Type::F64, finish, is_integral };
    assert_eq!(Op::decode("cvt.rzi.s32.f64"), convert(Type::S32, true));
    assert_eq!(Op::decode("cvt.rz.f32.f64"), convert(Type::F32, false));
}

#[test]
fn respelling_keeps_the_other_modifiers() {
    let respelt = |spelling, change: fn(&mut Instruction)| {
        let mut instruction = Instruction::new(spelling, []);
        change(&mut instruction);
        instruction.spelling().to_owned()
    };
    assert_eq!(respelt("ld.volatile.v2.u32", |load| load.move_to(Space::Shared)), "ld.volatile.shared.v2.u32");
    assert_eq!(respelt("mul.ftz.f32", Instruction::name_rounding), "mul.rn.ftz.f32");
    assert_eq!(respelt("mul.rz.f32", Instruction::name_rounding), "mul.rz.f32");
    assert_eq!(respelt("bar.red.popc.u32", Instruction::allow_parted_warps), "barrier.red.popc.u32");
}
