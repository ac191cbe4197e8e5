//! Kernels that try one matrix instruction in each of 16 warps. A lane has 256 bytes of input and 64 of output.

use crate::values::{N_EDGES, Random, bits_of, edge, expand, fraction_of, ordinary};
use crate::{Kernel, Tolerance};

const THREADS: u64 = 512;
const WMMA: &str = "{m16n16k16|m32n8k16|m8n32k16}";

fn shape(spelling: &str) -> [u32; 3] {
    let word = spelling.split('.').find(|word| word.starts_with('m') && word.contains('k')).unwrap();
    word[1..].split(['n', 'k']).map(|size| size.parse().unwrap()).collect::<Vec<_>>().try_into().unwrap()
}

fn types(spelling: &str) -> Vec<&str> {
    spelling.split('.').filter(|word| !word.starts_with('m') && word.ends_with(char::is_numeric)).collect()
}

/// The registers of one operand.
struct Fragment<'a> {
    role: char,
    ty: &'a str,
    count: u32,
    /// How many of them differ. The rest repeat these.
    distinct: u32,
}

impl<'a> Fragment<'a> {
    fn new(spelling: &str, role: char, ty: &'a str) -> Self {
        let [m, n, k] = shape(spelling);
        let elements = match role {
            'a' => m * k,
            'b' => k * n,
            _ => m * n,
        };
        let distinct = elements / 32 * bits_of(ty) / bits_of(ty).max(32);
        let is_padded = spelling.starts_with("wmma") && ty == "f16" && role < 'c';
        Self { role, ty, count: if is_padded { 8 } else { distinct }, distinct }
    }

    fn list(&self) -> String {
        format!("{{{}}}", (0..self.count).map(|index| format!("%{}{index}", self.role)).collect::<Vec<_>>().join(", "))
    }

    /// Declares them, and gives the code that loads them from a lane's input or stores them to its output.
    fn code(&self, input_offset: Option<u32>) -> (String, String) {
        let role = self.role;
        let bits = bits_of(self.ty).max(32);
        let transfer = |index: u32| match input_offset {
            Some(start) => {
                format!("ld.global.b{bits} %{role}{index}, [%in+{}];\n", start + index % self.distinct * bits / 8)
            }
            None => format!("st.global.b{bits} [%out+{}], %{role}{index};\n", index * bits / 8),
        };
        (format!(".reg .b{bits} %{role}<{}>;\n", self.count), (0..self.count).map(transfer).collect())
    }
}

/// Warps differ in how far apart their elements are, and the last few have edges among them.
pub fn word(ty: &str, warp: u64, random: &mut Random) -> u64 {
    let mut element = || match (fraction_of(ty), warp) {
        (None, ..8) => random.next() >> (64 - bits_of(ty)),
        (_, 12..) if bits_of(ty) > 1 && random.below(24) == 0 => edge(ty, random.below(N_EDGES)),
        (Some(_), 11) => edge(ty, random.below(8)),
        (None, 8..) if ty == "s32" => edge(ty, 30 + random.below(2)),
        _ => ordinary(ty, [0, 1, 2, 3, 4, 6, 8, 12, 20, 40, 70][warp as usize % 11], random),
    };
    (0..64).step_by(bits_of(ty) as usize).fold(0, |word, shift| word | element() << shift)
}

fn kernel(name: &str, body: String, mut word: impl FnMut(u64, usize) -> u64) -> Kernel {
    let input = (0..THREADS * 32).map(|index| word(index / 1024, index as usize % 32 / 8)).collect();
    Kernel {
        name: name.into(),
        body,
        input,
        threads: THREADS as u32,
        out_words: 8,
        block: crate::BLOCK,
        map: None,
        result: "b64".into(),
        tolerance: Tolerance::Exact,
    }
}

fn product(spelling: &str) -> Kernel {
    let [d, a, b, c] = match types(spelling)[..] {
        [d, c] => [d, "f16", "f16", c],
        ref all => all.try_into().unwrap(),
    };
    let fragments = [('d', d), ('a', a), ('b', b), ('c', c)].map(|(role, ty)| Fragment::new(spelling, role, ty));
    let (mut body, store) = fragments[0].code(None);
    for (fragment, offset) in fragments[1..].iter().zip([0, 64, 128]) {
        let (declaration, load) = fragment.code(Some(offset));
        body += &(declaration + &load);
    }
    body += &format!("{spelling} {};\n{store}", fragments.each_ref().map(Fragment::list).join(", "));
    let mut random = Random(2);
    kernel(spelling, body, |warp, quarter| word([a, b, c, c][quarter], warp, &mut random))
}

/// The matrix is at the first lane's input or output, with a stride of 256 bytes or 32 elements.
fn transfer(spelling: &str) -> Kernel {
    let role = spelling.split('.').nth(2).unwrap().chars().next().unwrap();
    let ty = types(spelling)[0];
    let fragment = Fragment::new(spelling, role, ty);
    let (declaration, code) = fragment.code((role == 'd').then_some(0));
    let start = |base: &str, bytes: i32| format!("mov.u32 %t, %laneid; mad.wide.s32 %cell, %t, {}, {base};\n", -bytes);
    let body = match role {
        'd' => format!(
            "{declaration}{code}{}{spelling} [%cell], {}, {};",
            start("%out", 64),
            fragment.list(),
            16.max(shape(spelling)[usize::from(spelling.contains("row"))])
        ),
        _ => format!(
            "{declaration}{}{spelling} {}, [%cell], {};\n{code}",
            start("%in", 256),
            fragment.list(),
            2048 / bits_of(ty)
        ),
    };
    let mut random = Random(3);
    kernel(spelling, body, |_, _| random.next())
}

pub fn kernels() -> Vec<Kernel> {
    let transfers = [
        format!("wmma.load.{{a|b}}.sync.aligned.{{row|col}}.{WMMA}.{{f16|bf16|s8}}"),
        format!("wmma.{{load.c|store.d}}.sync.aligned.{{row|col}}.{WMMA}.{{f16|f32|s32}}"),
        "wmma.load.{a|b}.sync.aligned.{row|col}.{m16n16k8.tf32|m8n8k4.f64}".into(),
        "wmma.load.{a.sync.aligned.row|b.sync.aligned.col}.{m8n8k32.s4|m8n8k128.b1}".into(),
        "wmma.{load.c|store.d}.sync.aligned.{row|col}.{m16n16k8.f32|m8n8k4.f64|m8n8k32.s32}".into(),
    ];
    let products = [
        format!("wmma.mma.sync.aligned.{{row.col|col.row}}.{WMMA}.{{f32.f32|f16.f16|f32.bf16.bf16.f32|s32.s8.s8.s32}}"),
        "wmma.mma.sync.aligned.row.col.m16n16k16.{f32.f16|f16.f32|s32.u8.u8.s32.satfinite}".into(),
        "wmma.mma.sync.aligned.row.col.{m16n16k8.f32.tf32.tf32.f32|m8n8k4.f64.f64.f64.f64|m8n8k32.s32.s4.s4.s32}"
            .into(),
        "wmma.mma.{and|xor}.popc.sync.aligned.row.col.m8n8k128.s32.b1.b1.s32".into(),
        "mma.sync.aligned.{m16n8k8|m16n8k16}.row.col.{f32.f16.f16.f32|f16.f16.f16.f16|f32.bf16.bf16.f32}".into(),
        "mma.sync.aligned.{m16n8k4|m16n8k8}.row.col.f32.tf32.tf32.f32".into(),
        "mma.sync.aligned.m16n8k32.row.col.f32.{e4m3.e4m3|e5m2.e4m3}.f32".into(),
        "mma.sync.aligned.{m8n8k4|m16n8k4|m16n8k8|m16n8k16}.row.col.f64.f64.f64.f64".into(),
        "mma.sync.aligned.{m8n8k16|m16n8k16|m16n8k32}.row.col.{s32.s8.u8.s32|satfinite.s32.s8.s8.s32}".into(),
        "mma.sync.aligned.{m8n8k32|m16n8k32|m16n8k64}.row.col.s32.s4.u4.s32".into(),
        "mma.sync.aligned.{m8n8k128|m16n8k128|m16n8k256}.row.col.s32.b1.b1.s32.and.popc".into(),
    ];
    let transfers = transfers.iter().flat_map(|pattern| expand(pattern)).map(|spelling| transfer(&spelling));
    transfers.chain(products.iter().flat_map(|pattern| expand(pattern)).map(|spelling| product(&spelling))).collect()
}
