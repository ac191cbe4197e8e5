//! The Python package, which travels inside the binary.

use std::path::PathBuf;

use crate::Error;
use crate::cache::unpack;

macro_rules! files {
    ($($name:literal,)*) => { &[$(($name, include_bytes!(concat!("../../../../python/", $name)))),*] };
}

const FILES: &[(&str, &[u8])] = files![
    "lanewise_python/__init__.py",
    "lanewise_python/__main__.py",
    "lanewise_python/annotate.py",
    "lanewise_python/arguments.py",
    "lanewise_python/capture/__init__.py",
    "lanewise_python/capture/announce.py",
    "lanewise_python/capture/hooks.py",
    "lanewise_python/capture/line.py",
    "lanewise_python/capture/wrappers.py",
    "lanewise_python/definitions.py",
    "lanewise_python/description.py",
    "lanewise_python/errors.py",
    "lanewise_python/marks.py",
    "lanewise_python/numba_kernels/__init__.py",
    "lanewise_python/numba_kernels/build.py",
    "lanewise_python/numba_kernels/launch_file.py",
    "lanewise_python/numba_kernels/lowering.py",
    "lanewise_python/numba_kernels/types.py",
    "lanewise_python/ptx.py",
    "lanewise_python/triton_kernels/__init__.py",
    "lanewise_python/triton_kernels/build.py",
    "lanewise_python/triton_kernels/captured.py",
    "lanewise_python/triton_kernels/generator.py",
    "lanewise_python/triton_kernels/launch_file.py",
    "lanewise_python/triton_kernels/types.py",
    "startup/sitecustomize.py",
];

/// The folder to put on Python's path.
pub fn unpacked() -> Result<PathBuf, Error> {
    unpack(FILES, |_| Ok(()))
}
