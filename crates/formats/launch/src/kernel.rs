//! Finds the kernel that a person means by a name.

use lanewise_symbols::{Kernel, Symbols};

use crate::Error;
use crate::error::{fail, unknown};

/// Takes the mangled name or the source's, where namespaces and template arguments may be left out while only one
/// kernel fits.
pub fn find_kernel<'a>(symbols: &'a Symbols, name: Option<&str>) -> Result<&'a Kernel, Error> {
    let kernels = &symbols.kernels;
    if kernels.is_empty() {
        fail!(
            "the source has no kernel\nhelp: mark one `__global__` or `__kernel`; for a template, give its arguments, as in `kernel = \"scale<float>\"`"
        );
    }
    let Some(name) = name else {
        return match symbols.own_kernels().collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            _ => fail!("the source has several kernels, so set `kernel` to one of {}", choices(symbols.own_kernels())),
        };
    };
    let wanted = squeezed(name);
    let template_of = |name: &str| squeezed(name).split('<').next().unwrap_or_default().to_owned();
    let ends_with = |full: &str| full.strip_suffix(&wanted).is_some_and(|rest| rest.is_empty() || rest.ends_with("::"));
    let rules: [&dyn Fn(&Kernel) -> bool; 5] = [
        &|kernel| kernel.symbol == name,
        &|kernel| squeezed(&kernel.name) == wanted,
        // The compiler has filled in the template's defaults, and read whatever macros the name has.
        &|kernel| {
            symbols.instantiated.as_ref() == Some(&kernel.symbol) && template_of(&kernel.name) == template_of(name)
        },
        &|kernel| ends_with(&squeezed(&kernel.name)),
        &|kernel| squeezed(&kernel.name).split('<').next().is_some_and(ends_with),
    ];
    for rule in rules {
        match kernels.iter().filter(|kernel| rule(kernel)).collect::<Vec<_>>()[..] {
            [] => {}
            [only] => return Ok(only),
            ref several => {
                fail!("`{name}` fits several kernels, so choose one of {}", choices(several.iter().copied()))
            }
        }
    }
    let names: Vec<&str> = kernels.iter().map(|kernel| kernel.name.as_str()).collect();
    Err(unknown("the source", "kernel", name, &names))
}

/// Without what differs between a person's spelling and a demangler's: spaces, `(int)16` and `16u`.
fn squeezed(name: &str) -> String {
    let mut name = name.replace("(bool)1", "true").replace("(bool)0", "false").replace("unsigned int", "unsigned");
    name.retain(|c| !c.is_whitespace());
    let parts = name.split_inclusive(['<', ',', '>']).flat_map(|part| {
        let (word, end) = part.split_at(part.trim_end_matches(['<', ',', '>']).len());
        let literal = word.rsplit(')').next().unwrap_or(word).trim_end_matches(['u', 'l', 'U', 'L']);
        [if literal.parse::<i128>().is_ok() { literal } else { word }, end]
    });
    parts.collect()
}

/// Overloads share a name, so they are told apart by their symbols.
fn choices<'a>(kernels: impl Iterator<Item = &'a Kernel> + Clone) -> String {
    let choice = |kernel: &Kernel| match kernels.clone().filter(|other| other.name == kernel.name).count() {
        1 => format!("`{}`", kernel.name),
        _ => format!("`{}` for {}", kernel.symbol, declaration(kernel)),
    };
    kernels.clone().map(choice).collect::<Vec<_>>().join(", ")
}

/// `scale(const float *in, int n)`
pub(crate) fn declaration(kernel: &Kernel) -> String {
    let parameters =
        kernel.parameters.iter().map(|parameter| format!("{} {}", parameter.ty, parameter.name).replace("* ", "*"));
    format!("{}({})", kernel.name, parameters.collect::<Vec<_>>().join(", "))
}
