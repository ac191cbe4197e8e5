//! Builds `web/` with npm, and lists the bundle for `server/pages` to embed. Writes only under `OUT_DIR`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

const INPUTS: &[&str] = &["src", "public", ".npmrc", "package.json", "package-lock.json", "vite.config.ts"];
/// Names a bundle that is built already, for packagers whose Rust build has no Node or no network.
const PREBUILT: &str = "LANEWISE_BUNDLE";

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-changed=migrations");
    println!("cargo::rerun-if-env-changed={PREBUILT}");
    let bundle = match env::var_os(PREBUILT) {
        Some(folder) => {
            println!("cargo::rerun-if-changed={}", folder.display());
            fs::canonicalize(folder).context(PREBUILT)?
        }
        None => build(&out.join("web"))?,
    };

    let mut hasher = DefaultHasher::new();
    let mut entries = String::new();
    for path in files_in(&bundle)? {
        fs::read(&path)?.hash(&mut hasher);
        entries += &format!("({:?}, include_bytes!({path:?})),", path.strip_prefix(&bundle)?);
    }
    let version = format!("const VERSION: &str = \"{:016x}\";", hasher.finish());
    Ok(fs::write(out.join("bundle.rs"), format!("{version}\nconst FILES: &[(&str, &[u8])] = &[{entries}];\n"))?)
}

fn build(copy: &Path) -> Result<PathBuf> {
    let web = Path::new("web");
    for input in INPUTS {
        println!("cargo::rerun-if-changed=web/{input}");
        if copy.join(input).is_dir() {
            fs::remove_dir_all(copy.join(input))?;
        }
        for file in files_in(&web.join(input))? {
            let target = copy.join(file.strip_prefix(web)?);
            fs::create_dir_all(target.parent().unwrap_or(copy))?;
            fs::write(target, fs::read(&file)?)?;
        }
    }

    let lock = fs::read(web.join("package-lock.json"))?;
    let installed = copy.join("node_modules/.installed");
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        npm(copy, &["ci", "--omit=dev", "--ignore-scripts", "--prefer-offline"])?;
        fs::write(installed, lock)?;
    }
    npm(copy, &["run", "build"])?;
    Ok(copy.join("dist"))
}

fn npm(folder: &Path, arguments: &[&str]) -> Result<()> {
    let output = Command::new("npm").args(arguments).current_dir(folder).output();
    let output = output.context("cannot run npm; lanewise's pages are built with Node 20.19 or later")?;
    let log = [output.stdout, output.stderr].concat();
    ensure!(output.status.success(), "`npm {}` failed:\n{}", arguments.join(" "), String::from_utf8_lossy(&log));
    Ok(())
}

fn files_in(path: &Path) -> Result<Vec<PathBuf>> {
    let entries: Vec<_> = WalkDir::new(path).sort_by_file_name().into_iter().collect::<Result<_, _>>()?;
    Ok(entries.into_iter().map(|entry| entry.into_path()).filter(|path| path.is_file()).collect())
}
