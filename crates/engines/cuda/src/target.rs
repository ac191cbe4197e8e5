//! What a device and its driver can take.

use lanewise_plan::Plan;
use lanewise_program::Language;
use lanewise_trace::EngineError;

/// Probes rely on the lanes of a warp being scheduled on their own.
const OLDEST_CAPABILITY: u32 = 70;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// 90 for `sm_90`.
    pub capability: u32,
    /// 13000 for CUDA 13.0.
    pub driver_version: u32,
    pub max_shared_bytes: u64,
    pub multiprocessors: u32,
}

impl Target {
    fn newest_ptx(&self) -> (u32, u32) {
        match (self.driver_version / 1000, self.driver_version % 1000 / 10) {
            // CUDA 12.6 brought no new PTX.
            (12, minor @ 6..) => (8, minor - 1),
            (major, minor) => (major.saturating_sub(4), minor),
        }
    }

    /// A program's `.version` and `.target`, each made no newer than this.
    pub(crate) fn spell(&self, version: &str, target: &str) -> (String, String) {
        let parsed = version.split_once('.').and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
        let (major, minor) = parsed.unwrap_or((u32::MAX, 0)).max((6, 3)).min(self.newest_ptx());
        let wanted = target.trim_matches(|letter: char| !letter.is_ascii_digit()).parse().unwrap_or(self.capability);
        // A suffix, as in `sm_90a`, ties code to that one architecture.
        let target = match wanted == self.capability {
            true => target.to_owned(),
            false => format!("sm_{}", wanted.max(OLDEST_CAPABILITY).min(self.capability)),
        };
        (format!("{major}.{minor}"), target)
    }

    pub(crate) fn check(&self, plan: &Plan) -> Result<(), EngineError> {
        let refuse = |reason: String| Err(EngineError::Refused(reason));
        if plan.language == Language::OpenCl {
            return refuse("the cuda engine does not run OpenCL kernels; choose opencl or sim".into());
        }
        if self.capability < OLDEST_CAPABILITY {
            return refuse(format!("this GPU is sm_{}, and lanewise needs sm_{OLDEST_CAPABILITY}", self.capability));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Target;

    #[test]
    fn a_program_is_never_newer_than_the_device_or_its_driver() {
        let spell = |capability, driver_version, version, target| {
            let (version, target) =
                Target { capability, driver_version, max_shared_bytes: 0, multiprocessors: 1 }.spell(version, target);
            format!("{version} {target}")
        };
        assert_eq!(spell(90, 13000, "9.0", "sm_90a"), "9.0 sm_90a");
        assert_eq!(spell(100, 13000, "9.5", "sm_90a"), "9.0 sm_90");
        assert_eq!(spell(86, 12080, "9.0", "sm_90"), "8.7 sm_86");
        assert_eq!(spell(75, 12040, "4.2", "sm_52"), "6.3 sm_70");
    }
}
