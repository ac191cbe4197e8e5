//! Images and samplers: some values from the specification's formulas, and all modes against the device's own sampler.

use lanewise_testkit::Case;
use lanewise_trace::FaultKind;

use crate::{check, checked, clean_runs, devices, output, runs};

#[test]
fn formats_borders_and_filters() {
    let source = "constant sampler_t smooth = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
    kernel void look(read_only image2d_t colour, read_only image3d_t cube, sampler_t border, global float4 *out) {
        out[0] = read_imagef(colour, (int2)(1, 0));
        out[1] = read_imagef(colour, border, (int2)(2, 0));
        out[2] = read_imagef(cube, border, (float4)(-1, 0, 0, 0));
        out[3] = read_imagef(cube, smooth, (float4)(0.5f, 0.25f, 1.0f, 0));
        out[4] = convert_float4(get_image_dim(cube)) + (get_image_channel_order(colour) == CLK_BGRA);
    }";
    let launch = "global = [1]\n[args]\nborder = { addressing = 'clamp' }\nout = { len = 5 }
        colour = { width = 2, height = 1, order = 'CL_BGRA', format = 'unorm_int8', values = [1, 2, 3, 4, 0, 255, 255, 0] }
        cube = { width = 2, height = 2, depth = 2, order = 'r', iota = 0 }";
    let expected =
        [[1.0, 1.0, 0.0, 0.0], [0.0; 4], [0.0, 0.0, 0.0, 1.0], [2.5, 0.0, 0.0, 1.0], [3.0, 3.0, 3.0, 1.0f32]];
    check(source, launch, expected.as_flattened());
}

#[test]
fn a_write_saturates_and_one_outside_is_a_fault() {
    let source = "kernel void paint(write_only image2d_t out) {
        write_imagef(out, (int2)(get_global_id(0), 0), (float4)(0.5f, 2.0f, -1.0f, 1.0f));
    }";
    let case =
        Case::new(source, "global = [3]\nargs.out = { width = 2, height = 2, order = 'rg', format = 'unorm_int8' }");
    assert_eq!(case.launch.pixels_of(case.launch.pointer_in(0, 0).unwrap()), Some(case.launch.allocations[0].address));
    for run in runs(&case, &checked()) {
        assert_eq!(output::<u8>(&case, &run, "out"), [128, 255, 128, 255, 0, 0, 0, 0]);
        assert!(
            matches!(&run.faults[..], [fault] if matches!(fault.kind, FaultKind::OutOfBounds { .. }) && fault.witness.thread == 2)
        );
    }
}

#[test]
fn every_sampler_agrees_with_the_devices_own() {
    let source =
        "kernel void sweep(read_only image2d_t flat, read_only image3d_t cube, read_only image2d_array_t stack,
                      sampler_t sampler, global const float4 *at, float scale, global float4 *out) {
        int i = get_global_id(0);
        out[3 * i] = read_imagef(flat, sampler, at[i].xy * scale);
        out[3 * i + 1] = read_imagef(cube, sampler, at[i] * scale);
        // PoCL 3.1 scales a normalized layer too, which the specification does not.
        out[3 * i + 2] = read_imagef(stack, sampler, (float4)(at[i].xy, scale == 1 ? 0 : at[i].z, 0) * scale);
    }";
    let modes =
        [("clamp", false), ("clamp_to_edge", false), ("clamp", true), ("repeat", true), ("mirrored_repeat", true)];
    for ((addressing, normalized), filter) in modes.into_iter().flat_map(|mode| [(mode, "nearest"), (mode, "linear")]) {
        let launch = format!(
            "global = [64]\n[args]\nscale = {}\nout = {{ len = 192 }}\nat = {{ len = 64, random = 1, min = -1.2, max = 2.2 }}
            sampler = {{ addressing = '{addressing}', normalized = {normalized}, filter = '{filter}' }}
            flat = {{ width = 5, height = 3, format = 'unorm_int16', random = 2, max = 65535 }}
            cube = {{ width = 3, height = 4, depth = 2, random = 3 }}
            stack = {{ width = 4, height = 2, layers = 3, random = 4 }}",
            if normalized { 1 } else { 3 }
        );
        let case = Case::new(source, &launch);
        let out = case.launch.allocations.iter().position(|allocation| allocation.name == "out").unwrap();
        let runs = clean_runs(&case);
        for device in devices() {
            let theirs: Vec<f32> = bytemuck::pod_collect_to_vec(
                &lanewise_opencl_engine::run_unprobed(&case.program, &case.launch, &device).unwrap()[out],
            );
            for (at, (ours, theirs)) in
                runs.iter().flat_map(|run| output::<f32>(&case, run, "out").into_iter().zip(&theirs).enumerate())
            {
                // A GPU's filter has weights of eight bits.
                assert!(
                    (ours - theirs).abs() < 0.01,
                    "{addressing} {normalized} {filter}: {ours} at {at}, and {} has {theirs}",
                    device.name
                );
            }
        }
    }
}
