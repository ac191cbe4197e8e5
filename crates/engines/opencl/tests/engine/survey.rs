//! A device traces few groups, and must still find a race in any of them.

use std::collections::BTreeSet;

use lanewise_testkit::Case;
use lanewise_trace::{Fault, FaultKind, Request};

use crate::{checked, runs};

const ROTATE: &str = "kernel void rotate_group(global int *out, global int *blank, int bug) {
    local int tile[64];
    int t = get_local_id(0), group = get_group_id(0), is_odd_one = group == 277;
    tile[t] = t;
    if (!is_odd_one || bug != 1) barrier(CLK_LOCAL_MEM_FENCE);
    int value = tile[(t + 40) % 64];
    barrier(CLK_LOCAL_MEM_FENCE);
    tile[is_odd_one && bug == 2 ? t / 2 : t] = value;
    if (is_odd_one && bug == 3) value += blank[t];
    out[(is_odd_one && bug == 4 ? 123 : group) * 64 + t] = value + group;
}";

#[test]
fn a_fault_in_one_far_group_is_found() {
    for (bug, groups) in [(0, &[][..]), (1, &[277]), (2, &[277]), (3, &[277]), (4, &[123, 277])] {
        let arguments = format!("out = {{ len = 32768 }}, blank = {{ len = 64 }}, bug = {bug}");
        let case = Case::new(ROTATE, &format!("global = [32768]\nlocal = [64]\nargs = {{ {arguments} }}"));
        for run in runs(&case, &Request { traced_blocks: vec![0], trace_words: 1 << 18, ..checked() }) {
            let witnesses = run.faults.iter().flat_map(Fault::all_witnesses);
            let blamed: BTreeSet<u64> = witnesses.map(|witness| witness.block).collect();
            assert_eq!(Vec::from_iter(blamed), groups, "bug {bug} on {}", run.device);
            assert!(run.coverage.whole_grid.races, "bug {bug} on {}", run.device);
        }
    }
}

#[test]
fn a_race_too_late_for_a_first_glance_is_found() {
    let source = "kernel void late(global int *out) {
        int sum = 0;
        for (int pass = 0; pass < 100; pass++) sum += pass;
        *out = sum + get_local_id(0);
    }";
    let case = Case::new(source, "global = [2]\nlocal = [2]\nargs.out = [0]");
    let request = |trace_words| Request { traced_blocks: vec![0], trace_first_fault: true, trace_words, ..checked() };
    let plenty = &runs(&case, &request(1 << 16))[0].traces[0];
    let n_words: u64 = plenty.path(0).segments().map(|segment| u64::from(case.plan[segment].words)).sum();
    for run in runs(&case, &request(3 * n_words)) {
        assert!(matches!(run.faults[..], [Fault { kind: FaultKind::Race { .. }, .. }]), "on {}", run.device);
    }
}
