//! Puts a kernel's required sizes on its entry. clang leaves them out of PTX, and has them in its LLVM IR.

use std::sync::LazyLock;

use lanewise_program::{SUB_GROUP_DIRECTIVE, UNEVEN_DIRECTIVE};
use regex::Regex;

/// Each attribute, and the directive that it becomes.
const DIRECTIVES: [(&str, &str); 2] =
    [("reqd_work_group_size", "reqntid"), ("intel_reqd_sub_group_size", SUB_GROUP_DIRECTIVE)];

static KERNEL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^define .*ptx_kernel void @([\w$]+)\(.*$").expect("a valid pattern"));

/// `32, 1, 1` for `!reqd_work_group_size !18` in the heading, and `!18 = !{i32 32, i32 1, i32 1}` in the IR.
fn sizes(ir: &str, heading: &str, attribute: &str) -> Option<String> {
    let node = heading.split_once(&format!("!{attribute} "))?.1.split(' ').next()?;
    let list = ir.split_once(&format!("\n{node} = !{{"))?.1.split('}').next()?;
    Some(list.replace("i32 ", ""))
}

pub fn add(mut ptx: String, ir: &str) -> String {
    for kernel in KERNEL.captures_iter(ir) {
        let directive = |(attribute, name)| Some(format!("\n.{name} {}", sizes(ir, &kernel[0], attribute)?));
        let directives: String = DIRECTIVES.into_iter().filter_map(directive).collect();
        let entry = ptx.find(&format!(".entry {}(", &kernel[1]));
        if let Some(end) = entry.and_then(|start| Some(start + ptx[start..].find(')')?)) {
            ptx.insert_str(end + 1, &directives);
        }
    }
    ptx
}

pub fn allow_uneven_groups(ptx: &str) -> String {
    static HEADING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\.entry [\w$]+\([^)]*\)").expect("a valid pattern"));
    HEADING.replace_all(ptx, format!("$0\n.{UNEVEN_DIRECTIVE} 1")).into_owned()
}
