//! The Python package, which travels inside the binary.

use std::path::PathBuf;

use crate::{Error, cache_folder};

macro_rules! files {
    ($($name:literal,)*) => { &[$(($name, include_str!(concat!("../../../../python/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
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

/// The folder to put on Python's path. It appears whole or not at all.
pub fn unpacked() -> Result<PathBuf, Error> {
    let mut hasher = blake3::Hasher::new();
    for (name, text) in FILES {
        hasher.update(name.as_bytes()).update(blake3::hash(text.as_bytes()).as_bytes());
    }
    let parent = cache_folder().join("python");
    let folder = parent.join(&hasher.finalize().to_hex()[..24]);
    let write = || {
        std::fs::create_dir_all(&parent)?;
        let staging = tempfile::tempdir_in(&parent)?;
        for (name, text) in FILES {
            let path = staging.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap_or(staging.path()))?;
            std::fs::write(path, text)?;
        }
        // Another process may have been quicker.
        std::fs::rename(&staging, &folder).or_else(|error| folder.exists().then_some(()).ok_or(error))
    };
    if !folder.exists() {
        write().map_err(Error::while_trying(format!("write in {}", parent.display())))?;
    }
    Ok(folder)
}
