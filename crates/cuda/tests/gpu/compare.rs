use lanewise_trace::{Job, Run};
use crate::common::Sample;
pub fn differences(_sample: &Sample, _job: Job, run: &Run) -> Vec<String> {
    let kinds: Vec<_> = run.faults.iter().map(|f| format!("{:?}", f.kind).chars().take(5).collect::<String>()).collect();
    vec![format!("{} {:?} {:.1}ms", kinds.join(","), run.unprobed, run.kernel_seconds*1e3).replace("NotTried", "")]
}
