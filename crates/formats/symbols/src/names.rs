//! Turns the compilers' names back into the source's.

use cpp_demangle::{DemangleOptions, Symbol};

/// clang makes each OpenCL kernel a stub that calls a function with this prefix.
pub const KERNEL_BODY_PREFIX: &str = "__clang_ocl_kern_imp_";

/// The device variable whose initializer makes nvcc instantiate the kernel that a launch file names.
pub const INSTANTIATED_KERNEL: &str = "__lanewise_kernel";

/// Whether a namespace is nvcc's wrapper for internal or anonymous names.
pub fn is_invented(namespace: &str) -> bool {
    namespace.starts_with("_INTERNAL_") || namespace.starts_with("_GLOBAL__N_") || namespace == "(anonymous namespace)"
}

/// A function's or variable's name with its namespaces and template arguments, and without parameters.
pub fn demangle(symbol: &str) -> String {
    let options = DemangleOptions::new().no_params().no_return_type();
    let parsed = symbol.starts_with("_Z").then(|| Symbol::new(symbol).ok()).flatten();
    match parsed.and_then(|parsed| parsed.demangle_with_options(&options).ok()) {
        Some(name) => name.split("::").filter(|part| !is_invented(part)).collect::<Vec<_>>().join("::"),
        None => symbol.trim_start_matches(KERNEL_BODY_PREFIX).to_owned(),
    }
}

/// `scale`, for `ops::scale<float>`.
pub fn plain_name(name: &str) -> &str {
    let template = name.split('<').next().unwrap_or(name);
    template.rsplit("::").next().unwrap_or(template).trim()
}

/// The types of a function's parameters as its symbol spells them, less whatever they hold in brackets.
pub fn parameter_types(symbol: &str) -> Option<Vec<String>> {
    let whole = Symbol::new(symbol).ok()?.demangle_with_options(&DemangleOptions::new().no_return_type()).ok()?;
    let mut types = vec![String::new()];
    let mut depth = 0;
    for letter in whole[..whole.rfind(')')?].chars().rev() {
        match (letter, depth) {
            ('(', 0) => return Some(types),
            (',', 0) => types.insert(0, String::new()),
            (')' | '>', _) => depth += 1,
            ('(' | '<', _) => depth -= 1,
            (_, 0) => types[0].insert(0, letter),
            _ => {}
        }
    }
    None
}

/// nvcc names some types by their mangled form, such as `_Z6TripleIfE` or `N2ns4CellE`.
pub fn type_name(name: &str) -> String {
    if name.contains("EUl") {
        return "lambda".to_owned();
    }
    if name.starts_with("_Z") { demangle(name) } else { name.to_owned() }
}

/// nvcc gives an enumerator in a scope its mangled name, and one in a function a suffix such as `__41311_` too.
pub fn unqualified(name: &str) -> String {
    let is_suffix = |suffix: &str| suffix.strip_suffix('_').is_some_and(|number| number.parse::<u64>().is_ok());
    let local = name.rsplit_once("__").filter(|(_, suffix)| name.starts_with("_ZZ") && is_suffix(suffix));
    let name = local.map_or(name, |(symbol, _)| symbol);
    demangle(name).rsplit("::").next().unwrap_or(name).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_as_in_the_source() {
        assert_eq!(demangle("_Z5splitIfEvPKT_PS0_"), "split<float>");
        assert_eq!(demangle("_ZN33_INTERNAL_795e2d46_4_m_cu__Z1g1Si11make_float2Eff"), "make_float2");
        assert_eq!(demangle("__clang_ocl_kern_imp_locate"), "locate");
        assert_eq!(demangle("f"), "f");
        assert_eq!(unqualified("_ZZ1kIhLi4EEvPiEN3Loc1QE__41311_"), "Q");
        assert_eq!(parameter_types("_ZNK1S1fE4PairIPiiEPS_").unwrap(), ["Pair", " S*"]);
    }
}
