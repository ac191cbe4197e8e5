//! Which launches are kept.

use lanewise_trace::FaultKind;

use crate::run;

#[test]
fn the_first_of_each_kernel_and_any_that_faults() {
    let ran = run("steps.cu -- wild lacking");
    assert_eq!(ran.kept(), ["divide-1", "mark-1", "mark-8"]);
    assert_eq!(
        (ran.code, ran.stdout.as_str()),
        (Some(7), "an illegal memory access was encountered\ncudaErrorNotSupported\n")
    );
    ran.assert_says("lanewise's CUDA runtime lacks cudaIpcCloseMemHandle");
    assert!(matches!(ran.replay("mark-8").faults[0].kind, FaultKind::OutOfBounds { .. }));
}

#[test]
fn skipping_and_counting_go_by_the_named_kernels() {
    let ran = run("--kernel mark steps.cu --launch-skip=3 --launch-count 2");
    assert_eq!(ran.kept(), ["mark-4", "mark-5"]);
    ran.assert_says("Not chosen:\n  divide (10 launches)");
}

#[test]
fn the_first_that_makes_a_nan() {
    let ran = run("--when nan steps.cu");
    // Only the first of the launches before it changed its buffer.
    assert_eq!(ran.kept(), ["divide-1", "divide-6"]);
    assert_eq!(ran.replay("divide-6").faults[0].kind, FaultKind::Nan);
}

#[test]
fn a_launch_past_the_cap_is_listed_and_still_runs() {
    let ran = run("--max-mib 0 pitched.cu");
    ran.assert_ok(2);
    assert!(ran.kept().is_empty());
    ran.assert_says("Not kept, since the kept launches would take over 0 MiB\nhelp: raise --max-mib");
}

#[test]
fn stop_ends_the_program_once_the_chosen_launches_are_kept() {
    let ran = run("steps.cu --stop --kernel mark --launch-count 2 -- wild lacking");
    assert_eq!((ran.code, ran.stdout.as_str(), ran.kept()), (Some(0), "", vec!["mark-1".into(), "mark-2".into()]));
    ran.assert_says("the program was stopped, since the chosen launches are kept");
}
