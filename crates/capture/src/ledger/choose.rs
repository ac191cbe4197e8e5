//! Decides which launches to keep. Sees only names and counts.

use lanewise_trace::{Checks, FaultKind, Run};
use regex::Regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// It makes a NaN of operands that were not.
    Nan,
    /// It breaks a guard, fails an assertion or hangs.
    Fault,
    /// Any check finds an error in it.
    Error,
}

impl When {
    pub(crate) fn checks(self) -> Checks {
        match self {
            Self::Nan => Checks { nan: true, ..Checks::default() },
            Self::Fault => Checks::default(),
            Self::Error => Checks::ALL,
        }
    }

    pub(crate) fn is_met_by(self, run: &Run) -> bool {
        run.faults
            .iter()
            .any(|fault| if self == Self::Nan { fault.kind == FaultKind::Nan } else { fault.kind.is_error() })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Choosing {
    /// Names, in which `*` stands for any text. Empty for every kernel.
    pub kernels: Vec<String>,
    /// Both count the launches of all those kernels together.
    pub skip: u64,
    pub count: Option<u64>,
    pub when: Option<When>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Want {
    Keep,
    KeepIf(When),
    /// Keep it only if it faults. `is_for_good` says that the same holds for the kernel's later launches.
    Watch {
        is_for_good: bool,
    },
    /// Leave this launch, and the kernel's later ones.
    Leave,
}

impl Want {
    pub fn is_chosen(self) -> bool {
        matches!(self, Self::Keep | Self::KeepIf(_))
    }
}

impl Choosing {
    /// Whether other launches than each kernel's first may be chosen.
    pub(crate) fn is_selective(&self) -> bool {
        self.skip > 0 || self.count.is_some() || self.when.is_some()
    }

    /// A name may leave out namespaces and template arguments, and that of a C++ AMP kernel may be its place alone.
    pub(crate) fn names(&self, symbol: &str, name: &str) -> bool {
        let full = name.replace(' ', "");
        let plain = name.split_once(" at ").map_or(full.split('<').next().unwrap_or(&full), |(_, place)| place);
        let fits = |name: &String| {
            let parts: Vec<String> = name.replace(' ', "").split('*').map(regex::escape).collect();
            let pattern = Regex::new(&format!(r"^(\w+::)*{}$", parts.join(".*")));
            name == symbol || pattern.is_ok_and(|pattern| pattern.is_match(&full) || pattern.is_match(plain))
        };
        self.kernels.is_empty() || self.kernels.iter().any(fits)
    }

    /// For a launch of a named kernel, after `earlier` launches of which `chosen` were chosen.
    pub(crate) fn want(&self, earlier: u64, chosen: u64, has_own_chosen: bool) -> Want {
        let is_satisfied = match (self.count, self.when) {
            (None, _) => has_own_chosen,
            (Some(count), None) => earlier.saturating_sub(self.skip) >= count,
            (Some(count), Some(_)) => chosen >= count,
        };
        match self.when {
            _ if earlier < self.skip => Want::Watch { is_for_good: false },
            _ if is_satisfied => Want::Watch { is_for_good: true },
            Some(when) => Want::KeepIf(when),
            None => Want::Keep,
        }
    }
}

/// One launch, and what to do about it.
#[derive(Clone, Copy)]
pub struct Ticket {
    pub kernel: usize,
    pub number: u64,
    pub want: Want,
    /// Its number in the history, or 0 where it is not listed there.
    pub step: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_fits_whole_and_may_leave_out_namespaces_and_template_arguments() {
        let names = |name: &str| {
            Choosing { kernels: vec![name.into()], ..Choosing::default() }
                .names("_ZN2ns5scaleIfEEvPT_", "ns::scale<float>")
        };
        for name in ["scale", "ns::scale", "scale<float>", "sc*", "*le", "_ZN2ns5scaleIfEEvPT_"] {
            assert!(names(name), "{name}");
        }
        for name in ["scal", "cale", "scale<int>", "s.ale", "float"] {
            assert!(!names(name), "{name}");
        }
    }
}
