//! Replaces calls of the work-item functions, barriers and fences with the few instructions that they are.
//! Works on clang's text, line by line, so that every `.loc` and every label of the debug information stays.

use std::collections::BTreeSet;

use lanewise_builtins::Signature;
use lanewise_ptx::UNFENCED;

const SAMPLER_INITIALIZER: &str = "__translate_sampler_initializer";
/// `CLK_LOCAL_MEM_FENCE`; and `CLK_GLOBAL_MEM_FENCE` or `CLK_IMAGE_MEM_FENCE`, since images lie in global memory.
const FENCE_FLAGS: [u32; 2] = [1, 2 | 4];

/// Instructions that leave the result in `%result`, where `AXIS` stands for `x`, `y` or `z`;
/// and the result for a dimension past the third.
fn work_item(name: &str) -> Option<(&'static str, u8)> {
    Some(match name {
        "get_local_id" => ("mov.u32 %low, %tid.AXIS; cvt.u64.u32 %result, %low;", 0),
        "get_group_id" => ("mov.u32 %low, %ctaid.AXIS; cvt.u64.u32 %result, %low;", 0),
        "get_local_size" | "get_enqueued_local_size" => ("mov.u32 %low, %ntid.AXIS; cvt.u64.u32 %result, %low;", 1),
        "get_num_groups" => ("mov.u32 %low, %nctaid.AXIS; cvt.u64.u32 %result, %low;", 1),
        "get_global_offset" => ("mov.u64 %result, %global_offset.AXIS;", 0),
        "get_global_size" => {
            ("mov.u32 %low, %nctaid.AXIS; mov.u32 %size, %ntid.AXIS; mul.wide.u32 %result, %low, %size;", 1)
        }
        "get_global_id" => (
            "mov.u32 %low, %ctaid.AXIS; mov.u32 %size, %ntid.AXIS; mov.u64 %result, %global_offset.AXIS; \
             mad.wide.u32 %result, %low, %size, %result; \
             mov.u32 %low, %tid.AXIS; cvt.u64.u32 %wide, %low; add.u64 %result, %result, %wide;",
            0,
        ),
        _ => return None,
    })
}

/// What differs in a program whose last work-groups may be smaller.
fn uneven_work_item(name: &str) -> Option<(&'static str, u8)> {
    match name {
        "get_local_size" => Some(("mov.u32 %low, %local_size.AXIS; cvt.u64.u32 %result, %low;", 1)),
        "get_global_size" => Some(("mov.u64 %result, %global_size.AXIS;", 1)),
        _ => work_item(name),
    }
}

fn along(dimension: &str, code: &str, otherwise: u8) -> String {
    let on = |axis: usize| code.replace("AXIS", ["x", "y", "z"][axis]);
    match dimension.parse::<i64>() {
        Ok(axis @ 0..3) => on(axis as usize),
        Ok(_) => format!("mov.u64 %result, {otherwise};"),
        Err(_) => {
            let pick = |axis| {
                format!("{} setp.eq.u32 %is, {dimension}, {axis}; selp.b64 %picked, %result, %picked, %is; ", on(axis))
            };
            format!("mov.u64 %picked, {otherwise}; {}mov.u64 %result, %picked;", (0..3).map(pick).collect::<String>())
        }
    }
}

/// Flags that are not a literal are taken to name all memory.
fn barrier(flags: &str) -> String {
    let flags = flags.parse().unwrap_or(u32::MAX);
    let left_out = UNFENCED.iter().zip(FENCE_FLAGS).filter(|(_, bits)| flags & bits == 0);
    format!("bar.sync{} 0;", left_out.map(|(modifier, _)| format!(".{modifier}")).collect::<String>())
}

pub fn expansion(callee: &str, first_argument: &str, may_be_uneven: bool) -> Option<String> {
    if callee == SAMPLER_INITIALIZER {
        return Some(format!("mov.u32 %low, {first_argument}; cvt.u64.u32 %result, %low;"));
    }
    Some(match Signature::demangle(callee)?.name.as_str() {
        "barrier" | "work_group_barrier" => barrier(first_argument),
        "mem_fence" | "read_mem_fence" | "write_mem_fence" => "membar.gl;".into(),
        "get_work_dim" => "mov.u32 %low, %work_dim; cvt.u64.u32 %result, %low;".into(),
        name => {
            let (code, otherwise) = if may_be_uneven { uneven_work_item(name) } else { work_item(name) }?;
            along(first_argument, code, otherwise)
        }
    })
}

/// What `ld.param.b32 %r1, [retval0+4];` becomes. clang reads only the part of a result that it needs.
fn take_result(load: &str) -> Option<String> {
    let (ty, operands) = load.strip_prefix("ld.param.")?.split_once(char::is_whitespace)?;
    let (destination, address) = operands.trim().rsplit_once(", [")?;
    let offset: u32 = address.split_once('+').map_or(Some(0), |(_, at)| at.trim_end_matches("];").parse().ok())?;
    let shift = if offset > 0 { format!("shr.u64 %wide, %result, {}; ", offset * 8) } else { String::new() };
    let source = if offset > 0 { "%wide" } else { "%result" };
    Some(match ty {
        "b64" | "v2.b32" | "v4.b16" => format!("mov.b64 {destination}, %result;"),
        _ => format!("{shift}cvt.{}.u64 {destination}, {source};", ty.replace('b', "u")),
    })
}

fn callee<'a>(sequence: &[&'a str]) -> Option<&'a str> {
    let call = sequence.iter().find(|line| line.trim_start().starts_with("call"))?;
    call.split([' ', '\t', ',']).find(|word| word.starts_with('_'))
}

/// `sequence` is the lines between the braces that clang puts around one call.
fn rewrite(sequence: &[&str], callee: &str, may_be_uneven: bool) -> Option<String> {
    let first_argument = sequence.iter().find_map(|line| line.split_once("[param0], ")).map_or("", |(_, value)| value);
    let code = expansion(callee, first_argument.trim_end_matches(';'), may_be_uneven)?;
    let mut text = String::from("\t.reg .pred %is; .reg .b32 %low, %size; .reg .b64 %result, %wide, %picked;\n");
    for line in sequence {
        text += &match line.trim() {
            line if line.starts_with(".param") || line.starts_with("st.param") => continue,
            line if line.starts_with("call") => format!("\t{code}\n"),
            line if line.contains("[retval0") => format!("\t{}\n", take_result(line)?),
            _ => format!("{line}\n"),
        };
    }
    Some(text)
}

/// Leaves alone any function that is not among `undefined`, since the program has its own.
pub fn inline_calls(ptx: &str, undefined: &BTreeSet<&str>, may_be_uneven: bool) -> String {
    let mut text = String::with_capacity(ptx.len());
    let mut lines = ptx.lines();
    while let Some(line) = lines.next() {
        if !line.trim_start().starts_with("{ // callseq") {
            text.extend([line, "\n"]);
            continue;
        }
        let sequence: Vec<&str> = lines.by_ref().take_while(|line| !line.contains("} // callseq")).collect();
        let callee = callee(&sequence).filter(|callee| undefined.contains(callee));
        if callee == Some(SAMPLER_INITIALIZER) {
            // Each use of a constant sampler is put on the line that declares it, where no thread should stop.
            let last_line = text.trim_end().rfind('\n').map_or(0, |end| end + 1);
            if text[last_line..].trim_start().starts_with(".loc") {
                text.truncate(last_line);
            }
        }
        let body = callee
            .and_then(|callee| rewrite(&sequence, callee, may_be_uneven))
            .unwrap_or_else(|| sequence.join("\n") + "\n");
        text.extend(["\t{\n", &body, "\t}\n"]);
    }
    text
}
