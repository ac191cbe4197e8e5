//! CUDA's releases, and the one that this machine's driver is for.

use std::fmt::{self, Display, Formatter};

use crate::Tool;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u32, pub u32);

/// The first driver of each, from the toolkit's release notes.
const DRIVERS: [(u32, Release); 6] = [
    (550, Release(12, 4)),
    (555, Release(12, 5)),
    (560, Release(12, 6)),
    (570, Release(12, 8)),
    (575, Release(12, 9)),
    (580, Release(13, 0)),
];

impl Release {
    pub const OLDEST: Self = Self(12, 4);

    pub fn of(nvcc: &Tool) -> Self {
        let mut numbers = nvcc.version.split('.').map(|number| number.parse().unwrap_or(0));
        Self(numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
    }

    /// `None` with no driver. It is read from a file, since loading a driver takes long and a daemon never does.
    pub fn of_driver() -> Option<Self> {
        let version = std::fs::read_to_string("/sys/module/nvidia/version").ok()?;
        Some(Self::for_driver(version.split('.').next()?.trim().parse().ok()?))
    }

    fn for_driver(branch: u32) -> Self {
        DRIVERS.iter().rfind(|(first, _)| *first <= branch).map_or(Self::OLDEST, |(_, release)| *release)
    }
}

impl Display for Release {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_gets_the_newest_release_that_it_reads() {
        let releases = [535, 550, 565, 575, 590].map(|branch| Release::for_driver(branch).to_string());
        assert_eq!(releases, ["12.4", "12.4", "12.6", "12.9", "13.0"]);
    }
}
