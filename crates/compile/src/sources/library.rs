//! Which sources are library code, which stepping and findings pass over.

use std::path::{Path, PathBuf};

use lanewise_program::options::{Word, words};

use crate::Unit;
use crate::sources::files::without_dots;

/// Projects keep other people's code in folders of these names, and the last four are NVIDIA's header libraries.
const FOLDER_NAMES: [&str; 12] = [
    "third_party",
    "third-party",
    "thirdparty",
    "3rdparty",
    "vendor",
    "_deps",
    "site-packages",
    "dist-packages",
    "cute",
    "cutlass",
    "cub",
    "thrust",
];

/// A repository's working tree. With none, it is wide enough to hold `../common` and the folder of the build.
pub(crate) fn project_of<'a>(source: &'a Path, base: &Path) -> &'a Path {
    let folders = || source.ancestors().skip(1);
    let repository = folders().find(|folder| [".git", ".hg"].iter().any(|name| folder.join(name).exists()));
    repository.or_else(|| folders().skip(1).find(|folder| base.starts_with(folder))).unwrap_or(Path::new("/"))
}

pub(crate) struct Libraries<'a> {
    main: &'a Path,
    /// Those that the options name. One that holds the main source is no library.
    folders: Vec<PathBuf>,
}

impl<'a> Libraries<'a> {
    pub fn of(unit: &'a Unit) -> Self {
        let main = Path::new(&unit.main);
        let folders = words(&unit.options).into_iter().flatten().filter_map(|word| match word {
            Word::LibraryFolder(folder) => Some(without_dots(folder.as_ref())),
            _ => None,
        });
        Self { main, folders: folders.filter(|folder| !main.starts_with(folder)).collect() }
    }

    /// `name` is one of the unit's.
    pub fn hold(&self, name: &str) -> bool {
        let path = Path::new(name);
        let mut apart = path.ancestors().skip(1).take_while(|folder| !self.main.starts_with(folder));
        self.folders.iter().any(|folder| path.starts_with(folder))
            || apart.any(|folder| FOLDER_NAMES.iter().any(|name| folder.ends_with(name)))
    }
}
