//! Kernels that try one instruction on 2,048 sets of operands.

use crate::values::{Random, bits_of, expand, operand};
use crate::{Kernel, Tolerance};

const THREADS: u64 = 2048;

/// Each line has the spellings, then the types of the result and of the operands.
/// `T` stands for the last type in the spelling, `D` for the one before it, and `W` for twice `T`.
const PLAIN: &str = "
{add|sub|mul.lo|mul.hi|div|rem|min|max}.{s|u}{16|32|64} T T T
{add|sub}.sat.s32 T T T
{add|min|max}.{s|u}16x2 T T T
{min|max}.relu.{s32|s16x2} T T T
{mad.lo|mad.hi|sad}.{s|u}{16|32|64} T T T T
mad.hi.sat.s32 T T T T
mul.wide.{s|u}{16|32} W T T
mad.wide.{s|u}{16|32} W T T W
mul24.{lo|hi}.{s|u}32 T T T
mad24.{lo|hi}.{s|u}32 T T T T
{abs|neg}.s{16|32|64} T T
{and|or|xor}.{pred|b16|b32|b64} T T T
not.{pred|b16|b32|b64} T T
cnot.b{16|32|64} T T
{shl.b|shr.u|shr.s}{16|32|64} T T count
shf.{l|r}.{wrap|clamp}.b32 T T T count
{popc|clz}.b{32|64} u32 T
brev.b{32|64} T T
bfind{|.shiftamt}.{s|u}{32|64} u32 T
bfe.{s|u}{32|64} T T count count
bfi.b{32|64} T T T count count
bmsk.{wrap|clamp}.b32 T count count
szext.{wrap|clamp}.{s|u}32 T T count
prmt.b32{|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16} b32 b32 b32 b32
{dp4a|dp2a.lo|dp2a.hi}.{s|u}32.{s|u}32 T T T T
{vadd|vsub|vavrg|vabsdiff|vmin|vmax}{2|4}.{u32.u32.u32|s32.s32.s32}{|.sat|.add} b32 b32 b32 b32
vset{2|4}.{u32.u32|s32.s32}.{lt|eq} b32 b32 b32 b32
selp.{b16|b32|b64|f32} T T T pred
slct.b32.{s32|f32} D D D T
setp.{eq|ne|lt|le|gt|ge}.{s|u}{16|32|64} pred T T
setp.{eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan}.{f32|f64|f16|bf16} pred T T
setp.lt.ftz.{f32|f16} pred T T
setp.lt.{and|or|xor}.{s32|f32} pred T T pred
set.{lt|neu}.{u32|f32}.{f32|f64} D T T
set.{lt|neu}.{u32|f16x2}.f16x2 D T T
set.lt.{f16.f16|bf16x2.bf16x2|u32.bf16x2|u16.f16} D T T
testp.{finite|infinite|number|notanumber|normal|subnormal}.{f32|f64} pred T
{add|sub|mul}.{rn|rz|rm|rp}{.f32|.ftz.f32|.sat.f32|.f64} T T T
fma.{rn|rz|rm|rp}{.f32|.ftz.f32|.sat.f32|.f64} T T T T
div.{rn|rz|rm|rp}{.f32|.ftz.f32|.f64} T T T
{rcp|sqrt}.{rn|rz|rm|rp}{.f32|.ftz.f32|.f64} T T
{abs|neg}.{f32|ftz.f32|f64|f16|f16x2|bf16|bf16x2} T T
copysign.{f32|f64} T T T
{min|max}.{f32|ftz.f32|NaN.f32|xorsign.abs.f32|f64|f16|f16x2|NaN.f16|bf16|bf16x2} T T T
{add|sub|mul}.rn.{f16|f16x2|ftz.f16|sat.f16|bf16|bf16x2} T T T
fma.rn.{f16|f16x2|ftz.f16|sat.f16x2|relu.f16|bf16|bf16x2|relu.bf16} T T T T
cvt.{s|u}{8|16|32|64}.{s|u}{8|16|32|64} D T
cvt.sat.{s8|u8|s16|u16|u32}.{s32|s64} D T
cvt.sat.{s8|u16|s32}.{u32|u64} D T
cvt.{rn|rz|rm|rp}.{f16|bf16|f32|f64}.{s16|s32|u32|s64|u64} D T
cvt.{rni|rzi|rmi|rpi}.{s16|s32|u32|s64|u64}.{f16|f32|f64} D T
cvt.rzi.{s8|u8|u16}.{f32|f64} D T
cvt.rzi.{s32|u64}.bf16 D T
cvt.rpi.ftz.s32.f32 D T
cvt.{rni|rzi|rmi|rpi}.{f16.f16|bf16.bf16|f32.f32|ftz.f32.f32|f64.f64} D T
cvt.{rn|rz|rm|rp}.{f16.f32|bf16.f32|f32.f64|ftz.f32.f64|f16.f64|bf16.f64} D T
cvt.{f32.f16|f32.bf16|f64.f16|f64.bf16|f64.f32|ftz.f64.f32|sat.f32.f32|ftz.f32.f32|sat.f64.f64} D T
cvt.rn.{f16.bf16|bf16.f16} D T
cvt.rn.{relu|satfinite}.{f16|bf16}.f32 D T
cvt.{rn|rz}{|.relu|.satfinite}.{f16x2|bf16x2}.f32 D T T
cvt.{rna|rna.satfinite|rn|rz|rn.relu}.tf32.f32 D T
cvt.rn.satfinite{|.relu}.{e4m3x2|e5m2x2}.f32 D T T
cvt.rn.satfinite.{e4m3x2|e5m2x2}.f16x2 D T
cvt.rn.f16x2.{e4m3x2|e5m2x2} D T
cvt.pack.sat.{s16|u16}.s32 b32 s32 s32
cvt.pack.sat.{s8|u8|s4|u2}.s32.b32 b32 s32 s32 b32
";

/// As [`PLAIN`], and after a colon the code, in which `?` is the spelling.
const WRITTEN: &str = "
add.cc.u{32|64} T T T T : ? %d, %s0, %s1; addc.T %d, %s2, %d;
sub.cc.u{32|64} T T T T : ? %d, %s0, %s1; subc.T %d, %s2, %d;
{addc|subc}.cc.u32 T T T T : add.cc.T %d, %s0, %s1; ? %d, %s1, %s2; addc.T %d, %d, %d;
mad.{lo|hi}.cc.u{32|64} T T T T : ? %d, %s0, %s1, %s2; madc.hi.cc.T %d, %s0, %s1, %d; addc.T %d, %d, 0;
lop3.b32 T T T T : ? %d, %s0, %s1, %s2, 0xb2;
fns.b32 T T count count : and.b32 %s1, %s1, 31; rem.u32 %s2, %s2, 17; sub.s32 %s2, %s2, 8; ? %d, %s0, %s1, %s2;
setp.lt.{f16x2|s32} pred T T : ? %p|%d, %s0, %s1;
shfl.sync.{up|down|bfly|idx}.b32 T T count T : ? %d|%p, %s0, %s1, %s2, -1; @%p not.b32 %d, %d;
vote.sync.{all|any|uni}.pred pred count count : setp.lt.u32 %p, %s1, 32; ? %d, %p, -1;
vote.sync.ballot.b32 T pred : ? %d, !%s0, -1;
match.any.sync.b{32|64} b32 T T : ? %d, %s1, -1;
match.all.sync.b{32|64} b32 T T : ? %d|%p, %s1, -1; @%p add.u32 %d, %d, 2;
redux.sync.{add.s32|min.s32|min.u32|max.s32|max.u32|and.b32|or.b32|xor.b32} T T T : ? %d, %s1, -1;
elect.sync b32 b32 : ? %d|%p, -1; @%p add.u32 %d, %d, 100;
movmatrix.sync.aligned.m8n8.trans.b16 b32 b32 : ? %d, %s0;
%lanemask_{eq|lt|le|gt|ge} b32 b32 : mov.u32 %d, ?;
atom.{add.u32|add.u64|min.s32|min.u32|max.s64|max.u64|inc.u32|dec.u32|and.b32|or.b64|xor.b32|exch.b64} T T T : ATOM
atom.add.{f32|f64|noftz.f16|noftz.f16x2|noftz.bf16|noftz.bf16x2} T T T : ATOM
atom.cas.b{16|32|64} T T T T : ATOM
atom.shared.add.{f32|f64|noftz.f16x2} T T T : ATOM
";

/// As [`PLAIN`], after the tolerance that PTX documents.
const APPROXIMATE: [(Tolerance, &str); 7] = [
    (Tolerance::Ulps(1), "{rcp|sqrt}.approx{|.ftz}.f32 T T"),
    (
        Tolerance::Ulps(2),
        "{rsqrt.approx.f32|rsqrt.approx.ftz.f32|ex2.approx.f32|ex2.approx.ftz.f32|rsqrt.approx.f64} T T",
    ),
    (Tolerance::Ulps(2), "div.{full|approx}{|.ftz}.f32 T T T"),
    (Tolerance::Ulps(2), "{ex2.approx.f16|ex2.approx.ftz.bf16|tanh.approx.f16|tanh.approx.bf16} T T"),
    (Tolerance::Ulps(1 << 13), "tanh.approx.f32 T T"),
    (Tolerance::Ulps(1 << 33), "{rcp|rsqrt}.approx.ftz.f64 T T"),
    (Tolerance::Absolute(1.0 / (1 << 20) as f32), "{sin|cos|lg2}.approx{|.ftz}.f32 T T"),
];

fn is_type(word: &str) -> bool {
    word == "pred" || word.starts_with(['s', 'u', 'b', 'f', 'e', 't']) && word.ends_with(['8', '6', '2', '4'])
}

fn register_type(ty: &str) -> String {
    if ty == "pred" { ty.into() } else { format!("b{}", bits_of(ty).max(16)) }
}

/// Puts the first operand in memory, and gives what the atomic leaves there.
fn atomic(spelling: &str, ty: &str, arity: usize) -> String {
    let ty = register_type(ty);
    let operands = ["%s1", "%s1, %s2"][arity - 2];
    let (space, address) = if spelling.contains("shared") { ("shared", "%cell") } else { ("global", "%out") };
    format!(
        "st.{space}.{ty} [{address}], %s0; ? %d, [{address}], {operands}; ld.volatile.{space}.{ty} %d, [{address}];"
    )
}

fn kernel(spelling: &str, types: &[&str], code: Option<&str>, tolerance: Tolerance) -> Kernel {
    let named: Vec<&str> = spelling.rsplit('.').filter(|word| is_type(word)).collect();
    let resolve = |ty: &&str| match *ty {
        "T" => named[0].to_owned(),
        "D" => named[1].to_owned(),
        "W" => format!("{}{}", &named[0][..1], 2 * bits_of(named[0])),
        other => other.to_owned(),
    };
    let types: Vec<String> = types.iter().map(resolve).collect();
    let result = register_type(&types[0]);
    let sources = &types[1..];
    let mut body = format!(".reg .{result} %d;\n");
    for (index, ty) in sources.iter().map(|ty| register_type(ty)).enumerate() {
        body += &match ty.as_str() {
            "pred" => {
                format!(".reg .pred %s{index}; ld.global.b32 %t, [%in+{}]; setp.ne.b32 %s{index}, %t, 0;\n", 8 * index)
            }
            _ => format!(".reg .{ty} %s{index}; ld.global.{ty} %s{index}, [%in+{}];\n", 8 * index),
        };
    }
    let code = match code {
        Some("ATOM") => atomic(spelling, &types[0], sources.len()),
        Some(code) => code.replace(".T", &format!(".{}", types[0])),
        None => (0..sources.len()).fold("? %d".to_owned(), |code, index| format!("{code}, %s{index}")) + ";",
    };
    body += &code.replace('?', spelling);
    body += &match result.as_str() {
        "pred" => "\nselp.b32 %t, 1, 0, %d; st.global.b32 [%out], %t;".to_owned(),
        _ => format!("\nst.global.{result} [%out], %d;"),
    };
    let mut random = Random(1);
    let operands = |thread| [0, 1, 2, 3].map(|at| sources.get(at).map_or(0, |ty| operand(ty, at, thread, &mut random)));
    let input = (0..THREADS).flat_map(operands).collect();
    let name = if code.contains("%p|%d") { format!("{spelling}.second") } else { spelling.to_owned() };
    Kernel {
        name,
        body,
        input,
        threads: THREADS as u32,
        out_words: 1,
        block: crate::BLOCK,
        map: None,
        result: types[0].clone(),
        tolerance,
    }
}

pub fn kernels() -> Vec<Kernel> {
    let exact =
        PLAIN.lines().chain(WRITTEN.lines()).filter(|line| !line.is_empty()).map(|line| (Tolerance::Exact, line));
    let family = |(tolerance, line): (Tolerance, &'static str)| {
        let (head, code) = line.split_once(" : ").map_or((line, None), |(head, code)| (head, Some(code)));
        let words: Vec<&str> = head.split(' ').collect();
        expand(words[0]).into_iter().map(move |spelling| kernel(&spelling, &words[1..], code, tolerance))
    };
    exact.chain(APPROXIMATE).flat_map(family).collect()
}
