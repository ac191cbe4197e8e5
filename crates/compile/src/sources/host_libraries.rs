//! The libraries that host code beside a kernel commonly includes, and that no kernel needs.

/// How their headers' names begin.
const HEADERS: &str = "torch/ ATen/ c10/ THC/ pybind11/ nanobind/ Python.h numpy/ tensorflow/ xla/ NvInfer \
    cublas cudnn cufft cusparse cusolver cutensor curand.h nccl nvml.h nvrtc.h nvjpeg npp cuda_profiler_api.h \
    cudaProfiler.h cuda_gl_interop.h mpi.h GL/ GLFW/ opencv2/ boost/ gtest/ gflags/ glog/ fmt/ spdlog/ benchmark/";

/// The parts of PyTorch that kernels do use, where it is installed.
const DEVICE_PARTS: [&str; 5] =
    ["c10/util/", "c10/macros/", "c10/cuda/CUDAMathCompat.h", "torch/headeronly/", "ATen/AccumulateType.h"];

/// PyTorch's own headers bring these along.
pub(crate) const NUMBER_TYPES: [&str; 2] = ["c10/util/Half.h", "c10/util/BFloat16.h"];

pub(crate) const STAND_IN_NAME: &str = "in-place-of-a-library.h";

/// What a kernel may have had through the header that this stands in for.
pub(crate) const STAND_IN: &str = "#pragma once
#include <algorithm>
#include <cassert>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <type_traits>
#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#if __has_include(<c10/util/Half.h>) && __has_include(<c10/util/BFloat16.h>)
#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>
#endif
";

/// `name` is what an `#include` says.
pub(crate) fn is_in_library(name: &str) -> bool {
    HEADERS.split(' ').any(|start| name.starts_with(start))
}

/// Whether it is left behind even where it is installed.
pub(crate) fn is_for_host_only(name: &str) -> bool {
    is_in_library(name) && !DEVICE_PARTS.iter().any(|start| name.starts_with(start))
}
