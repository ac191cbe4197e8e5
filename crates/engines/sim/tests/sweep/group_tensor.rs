//! Kernels that try one `wgmma` in each of 16 blocks. A thread has 256 bytes of input, of which the first half fills the
//! two factors in shared memory, and 64 of output.

use crate::tensor::word;
use crate::values::{Random, bits_of, expand};
use crate::{Kernel, Tolerance};

const WARP_GROUP: u64 = 128;
const BLOCKS: u64 = 16;
const FACTOR_BYTES: u64 = 64 * WARP_GROUP;

/// A descriptor's bits apart from its start.
fn layout(swizzle_bytes: u64) -> u64 {
    let [leading, stride, mode] = match swizzle_bytes {
        0 => [128, 256, 0],
        _ => [2048, 1024, 8 - u64::from(swizzle_bytes.ilog2())],
    };
    (leading / 16) << 16 | (stride / 16) << 32 | mode << 62
}

fn registers(role: char, count: u32) -> String {
    format!("{{{}}}", (0..count).map(|index| format!("%{role}{index}")).collect::<Vec<_>>().join(", "))
}

/// `form` is like `k16.f32.f16.f16 1, -1, 1, 0, 1`, where the literals follow the factors.
fn product(form: &str, is_a_in_registers: bool, swizzle_bytes: u64) -> Kernel {
    let (spelling, literals) = form.split_once(' ').unwrap();
    let types: Vec<&str> = spelling.split('.').skip(1).filter(|word| word.ends_with(char::is_numeric)).collect();
    let [d, a, b] = types[..] else { panic!("{form}") };
    let n_sums = bits_of(d) / 4;
    let mut body = format!(
        ".shared .align 1024 .b8 factors[{}]; .reg .b32 %a<4>, %d<{n_sums}>, %at; .reg .b64 %left, %right, %word;
        mov.u32 %t, %tid.x; mov.u32 %at, factors; cvt.u64.u32 %left, %at; shr.u64 %left, %left, 4;
        add.u64 %left, %left, {}; add.u64 %right, %left, {}; mad.lo.u32 %at, %t, 64, %at;\n",
        2 * FACTOR_BYTES,
        layout(swizzle_bytes) as i64,
        FACTOR_BYTES / 16,
    );
    for offset in (0..128).step_by(8) {
        let to = offset / 64 * FACTOR_BYTES + offset % 64;
        body += &format!("ld.global.b64 %word, [%in+{offset}]; st.shared.b64 [%at+{to}], %word;\n");
    }
    body.extend((0..4).map(|index| format!("ld.global.b32 %a{index}, [%in+{}];\n", 4 * index)));
    body.extend((0..n_sums).map(|index| format!("ld.global.b32 %d{index}, [%in+{}];\n", 128 + 4 * index)));
    let left = if is_a_in_registers { registers('a', 4) } else { "%left".to_owned() };
    body += &format!(
        "fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n16{spelling} {}, {left}, %right, {literals};
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;\n",
        registers('d', n_sums)
    );
    body.extend((0..n_sums).map(|index| format!("st.global.b32 [%out+{}], %d{index};\n", 4 * index)));
    let mut random = Random(4);
    let next = |index: u64| word([a, b, d, d][index as usize % 32 / 8], index / 32 / WARP_GROUP, &mut random);
    let source = if is_a_in_registers { "registers" } else { "shared" };
    Kernel {
        name: format!("wgmma.m64n16{form} from {source}, swizzle {swizzle_bytes}"),
        body,
        input: (0..BLOCKS * WARP_GROUP * 32).map(next).collect(),
        threads: (BLOCKS * WARP_GROUP) as u32,
        block: WARP_GROUP as u32,
        map: None,
        out_words: 8,
        result: "b64".into(),
        tolerance: Tolerance::Exact,
    }
}

pub fn kernels() -> Vec<Kernel> {
    let from_either = [
        "k8.f32.tf32.tf32 {0|1}, 1, -1",
        "k32.{f32|f16}.{e4m3.e4m3|e5m2.e4m3|e5m2.e5m2} {0|1}, 1, 1",
        "k32.{s32.s8.s8|s32.u8.u8|satfinite.s32.s8.u8} 1",
    ];
    let halves = "k16.{f32.f16.f16|f16.f16.f16|f32.bf16.bf16} {0, 1, 1|1, 1, 1|1, -1, 1}";
    let mut kernels = Vec::new();
    for form in from_either.into_iter().flat_map(expand) {
        kernels.extend([product(&form, false, 0), product(&form, true, 128)]);
    }
    for form in expand(halves) {
        kernels.extend([product(&format!("{form}, 0, 0"), false, 0), product(&format!("{form}, 1"), true, 64)]);
    }
    for form in expand("k16.f32.f16.f16 1, 1, 1, {0|1}, {0|1}") {
        kernels.extend([32, 64, 128].map(|swizzle_bytes| product(&form, false, swizzle_bytes)));
    }
    kernels.push(product("k16.f32.f16.f16 1, 1, 1, 1, 1", false, 0));
    kernels
}
