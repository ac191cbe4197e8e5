//! The CUDA toolkit puts an OpenCL loader of its own ahead of the system's, and that one ignores layers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

const LOADER: &str = "libOpenCL.so.1";

/// Each loader on this machine, in the order that the dynamic linker tries them.
fn loaders(search_path: &[PathBuf]) -> Vec<PathBuf> {
    let cache = Command::new("/sbin/ldconfig").arg("-p").output().map(|output| output.stdout).unwrap_or_default();
    let cache = String::from_utf8_lossy(&cache);
    let cached = cache.lines().filter_map(|line| Some(PathBuf::from(line.split_once(" => ")?.1)));
    search_path.iter().map(|folder| folder.join(LOADER)).chain(cached).filter(|path| path.ends_with(LOADER)).collect()
}

/// The first with layers, unless the program would get that one anyway.
fn better(loaders: &[PathBuf]) -> Option<&PathBuf> {
    let read = |path| Some((path, std::fs::read(path).ok().filter(|bytes| bytes.starts_with(b"\x7fELF\x02"))?));
    let has_layers = |bytes: &[u8]| memchr::memmem::find(bytes, b"OPENCL_LAYERS").is_some();
    let (index, (path, _)) = loaders.iter().filter_map(read).enumerate().find(|(_, (_, bytes))| has_layers(bytes))?;
    (index > 0).then_some(path)
}

/// The toolkit's loader finds NVIDIA's driver even where no `.icd` file names it, and the system's does not.
fn list_drivers(into: &Path) -> Result<()> {
    let installed = Path::new("/etc/OpenCL/vendors").read_dir().into_iter().flatten().flatten().map(|file| file.path());
    let installed = installed.filter(|path| path.extension().is_some_and(|ending| ending == "icd"));
    let mut drivers: Vec<String> = installed.filter_map(|path| std::fs::read_to_string(path).ok()).collect();
    drivers.extend(std::env::var("OCL_ICD_FILENAMES").iter().flat_map(|names| names.split(':').map(String::from)));
    drivers.push("libnvidia-opencl.so.1".into());
    let mut seen = BTreeSet::new();
    drivers.retain(|driver| seen.insert(Path::new(driver.trim()).file_name().map(ToOwned::to_owned)));
    for (index, driver) in drivers.iter().enumerate() {
        std::fs::write(into.join(format!("{index}.icd")), format!("{}\n", driver.trim()))?;
    }
    Ok(())
}

/// `folder` gets a link to that loader alone, so that no other library of the program's is displaced.
pub fn put_layered_loader_first(command: &mut Command, folder: &Path) -> Result<()> {
    let search_path = std::env::var_os("LD_LIBRARY_PATH").filter(|path| !path.is_empty());
    let mut search_path: Vec<PathBuf> = search_path.iter().flat_map(std::env::split_paths).collect();
    if let Some(loader) = better(&loaders(&search_path)) {
        for name in [LOADER, "libOpenCL.so"] {
            std::os::unix::fs::symlink(std::path::absolute(loader)?, folder.join(name))?;
        }
        if std::env::var_os("OCL_ICD_VENDORS").is_none() {
            list_drivers(folder)?;
            command.env("OCL_ICD_VENDORS", folder);
        }
        search_path.insert(0, folder.to_owned());
        command.env("LD_LIBRARY_PATH", std::env::join_paths(search_path)?);
    }
    Ok(())
}
