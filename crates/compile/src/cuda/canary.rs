//! Tries an nvcc on a small kernel. The flags that keep variables readable are undocumented, so no version is trusted
//! to honour them.

use lanewise_symbols::{Location, Symbols};

use super::compiler::Nvcc;
use super::recipe::recipe;
use crate::workspace::Workspace;
use crate::{Target, Tool, Unit};

/// Each variable is first given its own number, in a store that nothing reads.
const SOURCE: &str = "__device__ int helper(int given) { int inner = 7103; inner = given; return inner; }
__global__ void canary(int *out) {
    int first = 7101, second = 7102;
    first = *out;
    if (first > 0) second = helper(first); else second = 0;
    *out = second;
}";
const VARIABLES: [(&str, u32); 3] = [("first", 7101), ("second", 7102), ("inner", 7103)];

/// Whether the code stores a number at this offset in a frame.
fn stores(ptx: &str, number: u32, offset: i64) -> bool {
    let mut lines = ptx.lines().skip_while(|line| !line.ends_with(&format!(", {number};")));
    let Some(store) = lines.find(|line| line.trim_start().starts_with("st.")) else { return false };
    store.contains(&format!("[%SP+{offset}]")) || offset == 0 && store.contains("[%SP]")
}

/// Whether each variable has one place for its whole life, which is where its dead store goes.
pub(super) fn passes(nvcc: &Tool) -> bool {
    let check = || {
        let unit = Unit::single("canary.cu", SOURCE, Vec::new()).ok()?;
        let recipe = recipe(&unit, &Target::default()).ok()?;
        let program = Workspace::new(&Nvcc, &unit, &recipe, nvcc).ok()?.bare_program().ok()?.ok()?;
        let symbols = Symbols::read(&program, &lanewise_ptx::parse(&program.ptx).ok()?).ok()?;
        let is_kept = |(name, number): (&str, u32)| {
            let found = symbols.scopes.iter().flat_map(|scope| &scope.variables).find(|variable| variable.name == name);
            let locations = found.map_or(&[][..], |variable| &variable.locations);
            matches!(locations, [(_, Location::Symbol(_, offset))] if stores(&program.ptx, number, *offset))
        };
        Some(VARIABLES.into_iter().all(is_kept))
    };
    check() == Some(true)
}
