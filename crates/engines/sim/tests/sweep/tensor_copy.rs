//! Kernels that copy one box of a tensor in each of four blocks, some boxes partly outside. A GPU is given the driver's
//! own map, and the simulator lanewise's.

use cudarc::driver::{DeviceRepr, sys};
use lanewise_launch::TensorMap;
use lanewise_ptx::tensor_map::ELEMENTS;

use crate::tensor::word;
use crate::values::Random;
use crate::{BLOCK, Kernel, Tolerance};

const BLOCKS: u32 = 4;
/// Of a thread's input, of its output, and of its share of the tile.
const THREAD_BYTES: u32 = 256;

#[repr(C, align(64))]
pub struct Encoded([u8; TensorMap::BYTES]);

// SAFETY: it is plain bytes.
unsafe impl DeviceRepr for Encoded {}

pub fn encoded_by_driver(map: Option<TensorMap>) -> Encoded {
    let mut encoded = Encoded([0; TensorMap::BYTES]);
    let Some(map) = map else { return encoded };
    let narrow = |sizes: &[u64]| sizes.iter().map(|&size| size as u32).collect::<Vec<_>>();
    let swizzle = (map.swizzle_bytes / 16).checked_ilog2().unwrap_or(0);
    // SAFETY: each list is as long as the rank asks, and each number is one of its enumeration's.
    let status = unsafe {
        sys::cuTensorMapEncodeTiled(
            (&raw mut encoded).cast(),
            std::mem::transmute::<u32, sys::CUtensorMapDataType>(map.element as u32),
            map.dims.len() as u32,
            map.address as *mut _,
            map.dims.as_ptr(),
            [&map.strides[..], &[0]].concat().as_ptr(),
            narrow(&map.box_dims).as_ptr(),
            narrow(&map.element_strides).as_ptr(),
            sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            std::mem::transmute::<u32, sys::CUtensorMapSwizzle>(swizzle),
            sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_NONE,
            std::mem::transmute::<u32, sys::CUtensorMapFloatOOBfill>(map.fills_with_nan.into()),
        )
    };
    assert_eq!(status, sys::CUresult::CUDA_SUCCESS, "{map:?}");
    if encoded.0 != map.to_bytes().unwrap() {
        let words = |bytes: &[u8]| bytemuck::pod_collect_to_vec::<u8, u32>(bytes);
        println!(
            "{map:?} is\n{:x?} to the driver, and\n{:x?} here",
            words(&encoded.0),
            words(&map.to_bytes().unwrap())
        );
    }
    encoded
}

fn map(element: &str, rank: usize, row_bytes: u64, swizzle_bytes: u64) -> TensorMap {
    let element = ELEMENTS.iter().position(|known| known.name == element).unwrap();
    let row = row_bytes / u64::from(ELEMENTS[element].bytes);
    TensorMap {
        address: 256,
        element,
        dims: [2 * row + 1, 11, 3][..rank].to_vec(),
        strides: [400, 4800][..rank - 1].to_vec(),
        box_dims: [row, 10, 2][..rank].to_vec(),
        element_strides: vec![1; rank],
        swizzle_bytes,
        fills_with_nan: false,
    }
}

/// `instruction` is a store's or a reduction's, with `{}` for its rank. With none, the copy is a load.
fn copy(map: TensorMap, instruction: Option<&str>) -> Kernel {
    let rank = map.dims.len();
    let element = &ELEMENTS[map.element];
    let coordinates = ["%x", "%y", "%z"][..rank].join(", ");
    let each_word =
        |code: &str| (0..THREAD_BYTES).step_by(8).map(|at| code.replace("{}", &at.to_string())).collect::<String>();
    // Only a load may begin before the tensor.
    let first = if instruction.is_some() { 0 } else { -1 };
    let mut body = format!(
        ".shared .align 1024 .b8 tile[{}]; .reg .b32 %x, %y, %z, %at, %tries; .reg .b64 %map, %word; .reg .pred %first;
        mov.b64 %map, map; cvta.param.u64 %map, %map; mov.u32 %t, %tid.x; setp.eq.u32 %first, %t, 0;
        add.s32 %y, %block, {first}; mul.lo.s32 %x, %y, {}; and.b32 %z, %block, 2;
        mov.u32 %at, tile; mad.lo.u32 %at, %t, {THREAD_BYTES}, %at;
        {}@%first mbarrier.init.shared.b64 [cells], 1; fence.proxy.async; bar.sync 0;\n",
        BLOCK * THREAD_BYTES,
        map.box_dims[0],
        each_word("ld.global.b64 %word, [%in+{}]; st.shared.b64 [%at+{}], %word;\n"),
    );
    let taken = map.box_dims.iter().zip(&map.element_strides).map(|(extent, step)| extent.div_ceil(*step));
    let box_bytes = taken.product::<u64>() * u64::from(element.bytes);
    body += &match instruction {
        Some(instruction) => format!(
            "@%first {} [%map, {{{coordinates}}}], [tile]; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;",
            instruction.replace("{}", &rank.to_string())
        ),
        // The wait gives up in the end, so that a wrong count of bytes hangs no GPU.
        None => format!(
            "@%first mbarrier.arrive.expect_tx.shared.b64 _, [cells], {box_bytes};
            @%first cp.async.bulk.tensor.{rank}d.shared::cluster.global.mbarrier::complete_tx::bytes
                [tile], [%map, {{{coordinates}}}], [cells];
            mov.u32 %tries, 0; bar.sync 0;
            wait: mbarrier.test_wait.parity.shared.b64 %p, [cells], 0; add.u32 %tries, %tries, 1;
            setp.gt.or.u32 %p, %tries, 100000, %p; @!%p bra wait;
            {}",
            each_word("ld.shared.b64 %word, [%at+{}]; st.global.b64 [%out+{}], %word;\n")
        ),
    };
    let mut random = Random(5);
    let n_words = BLOCKS * BLOCK * THREAD_BYTES / 8;
    let TensorMap { box_dims, element_strides, swizzle_bytes, fills_with_nan, .. } = &map;
    let operation = instruction.unwrap_or("cp.async.bulk.tensor.{}d.shared").replace("{}", &rank.to_string());
    Kernel {
        name: format!(
            "{operation} {} {box_dims:?} by {element_strides:?}, swizzle {swizzle_bytes}, NaN {fills_with_nan}",
            element.name
        ),
        body,
        input: (0..n_words).map(|_| word("f32", 12, &mut random)).collect(),
        threads: BLOCKS * BLOCK,
        block: BLOCK,
        out_words: THREAD_BYTES as usize / 8,
        map: Some((map, instruction.is_some())),
        result: "b64".into(),
        tolerance: Tolerance::Exact,
    }
}

pub fn kernels() -> Vec<Kernel> {
    const STORE: Option<&str> = Some("cp.async.bulk.tensor.{}d.global.shared::cta.bulk_group");
    const ADD: Option<&str> = Some("cp.reduce.async.bulk.tensor.{}d.global.shared::cta.add.bulk_group");
    let mut kernels = Vec::new();
    for element in &ELEMENTS {
        kernels.push(copy(TensorMap { fills_with_nan: element.is_float, ..map(element.name, 2, 32, 0) }, None));
    }
    for (row_bytes, swizzle_bytes) in [(48, 0), (32, 32), (64, 64), (128, 128), (32, 128)] {
        for rank in 1..=3 {
            kernels.extend(
                [None, STORE].map(|instruction| copy(map("float16", rank, row_bytes, swizzle_bytes), instruction)),
            );
        }
    }
    for steps in [[1, 2, 1], [1, 3, 2]] {
        kernels.push(copy(TensorMap { element_strides: steps.into(), ..map("int32", 3, 64, 0) }, None));
    }
    kernels.extend(
        ["uint32", "float32", "float32_ftz", "float16", "bfloat16"].map(|element| copy(map(element, 2, 64, 64), ADD)),
    );
    kernels
}
