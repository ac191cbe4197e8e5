//! CUDA's texture objects share the images' sampler. They run on the simulator here.

use lanewise_testkit::Case;

use crate::{checked, output};

#[test]
fn fetches_of_every_shape() {
    let source = "struct Stack { cudaTextureObject_t layers; };
    __global__ void look(cudaTextureObject_t line, cudaTextureObject_t flat, cudaTextureObject_t cube, Stack stack, float *out) {
        *out++ = tex1Dfetch<int>(line, 2), *out++ = tex1Dfetch<int>(line, 3), *out++ = tex1D<int>(line, 9.0f);
        *out++ = tex2D<float>(flat, 0.5f, 0.25f), *out++ = tex2D<float>(flat, 1.125f, 0.75f);
        *out++ = tex2D<float>(flat, 0.2f, 0.25f), *out++ = tex2DLod<float>(flat, 0.125f, 1.0f, 0);
        *out++ = tex3D<float2>(cube, 1.5f, 0.5f, 1.5f).y, *out++ = tex2DLayered<float>(stack.layers, 0.5f, 0.5f, 1);
        float4 corners = tex2Dgather<float4>(flat, 0.5f, 0.5f, 0);
        *out++ = corners.x, *out++ = corners.y, *out++ = corners.z, *out++ = corners.w;
    }";
    let launch = "grid = [1]\nblock = [1]\n[args]\nout = { len = 13 }
        line = { width = 3, format = 'signed_int16', values = [4, 5, -6] }
        flat = { width = 4, height = 2, iota = 0, normalized = true, filter = 'linear', addressing = ['wrap', 'border'] }
        cube = { width = 2, height = 2, depth = 2, order = 'rg', iota = 0 }
        stack = { layers = { width = 1, height = 1, layers = 2, format = 'unorm_int8', values = [0, 255] } }";
    let case = Case::new(source, launch);
    let run = lanewise_sim::run(case.job(&checked())).unwrap();
    assert_eq!(run.faults, []);
    let expected = [-6.0, 0.0, -6.0, 1.5, 4.0, 77.0 / 256.0, 2.0, 11.0, 1.0, 5.0, 6.0, 2.0, 1.0];
    assert_eq!(output::<f32>(&case, &run, "out"), expected);
}

#[test]
fn the_hardware_departs_from_opencl_in_three_ways() {
    let source = "__global__ void look(cudaTextureObject_t line, cudaTextureObject_t flat, float4 *out) {
        out[0] = tex1D<float4>(line, 1.5f);
        out[1] = tex2Dgather<float4>(flat, -0.5f, 0.5f, 0);
    }";
    let launch = "grid = [1]\nblock = [1]\n[args]\nout = { len = 2 }
        line = { width = 2, values = [4, 6], filter = 'linear', addressing = 'border' }
        flat = { width = 2, height = 2, iota = 0, normalized = true, addressing = 'mirror' }";
    let case = Case::new(source, launch);
    let run = lanewise_sim::run(case.job(&checked())).unwrap();
    // A line is blended with its border, a missing alpha is zero, and a mirrored gather is mirrored.
    assert_eq!(output::<f32>(&case, &run, "out"), [3.0, 0.0, 0.0, 0.0, 3.0, 2.0, 0.0, 1.0]);
}
