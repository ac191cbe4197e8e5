//! What an executable, a library or an object file says of the kernels in it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem;
use memmap2::Mmap;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use regex::bytes::Regex;

/// The start of a namespace that nvcc makes up for a file, which differs from one compile to the next.
static INVENTED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\d{2,3})(_GLOBAL__N_|_INTERNAL_)").expect("a valid pattern"));
static INVENTED_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)_Z\w*?\d(?:_GLOBAL__N_|_INTERNAL_)\w+").expect("a valid pattern"));

pub fn without_invented(symbol: &str) -> String {
    let mut plain = String::new();
    let mut rest = symbol;
    while let Some(found) = INVENTED.captures(rest.as_bytes()) {
        let digits = found.get(1).expect("not optional");
        let name = found.get(2).expect("not optional");
        plain += &rest[..digits.start()];
        rest = rest.get(name.start() + rest[digits.range()].parse().unwrap_or(0).max(name.len())..).unwrap_or_default();
    }
    plain + rest
}

pub struct Binary(Mmap);

impl Binary {
    pub fn open(path: &Path) -> Option<Self> {
        // SAFETY: the bytes are only searched, and linkers replace a file rather than shorten it.
        unsafe { Mmap::map(&std::fs::File::open(path).ok()?) }.ok().map(Self)
    }

    fn sections(&self, prefix: &str) -> Vec<&[u8]> {
        let Ok(file) = object::File::parse(&*self.0) else { return Vec::new() };
        file.sections()
            .filter(|section| section.name().is_ok_and(|name| name.starts_with(prefix)))
            .filter_map(|section| section.data().ok())
            .collect()
    }

    pub fn fat_binaries(&self) -> &[u8] {
        self.sections(".nv_fatbin").pop().unwrap_or_default()
    }

    /// Whether it was linked from this object, or is it.
    pub fn holds(&self, object: &Self) -> bool {
        let objects_code = object.fat_binaries();
        !objects_code.is_empty() && memmem::find(self.fat_binaries(), objects_code).is_some()
    }

    /// Only the object that defines a kernel has its name as a string, to register it by.
    pub fn registers(&self, symbol: &str) -> bool {
        self.sections(".rodata").iter().any(|section| memmem::find(section, format!("{symbol}\0").as_bytes()).is_some())
    }

    /// Its own name for a symbol of another compile of the same source.
    pub fn name_for(&self, symbol: &str) -> String {
        let strings = if INVENTED.is_match(symbol.as_bytes()) { self.sections(".rodata") } else { Vec::new() };
        let names = strings.into_iter().flat_map(|section| INVENTED_NAME.find_iter(section));
        let mut names = names.map(|name| String::from_utf8_lossy(name.as_bytes()).into_owned());
        names.find(|name| without_invented(name) == without_invented(symbol)).unwrap_or_else(|| symbol.to_owned())
    }

    /// The names of the files that nvcc compiled for it, without their endings. A stripped binary has none.
    pub fn source_stems(&self) -> BTreeSet<String> {
        let Ok(file) = object::File::parse(&*self.0) else { return BTreeSet::new() };
        let names =
            file.symbols().filter(|symbol| symbol.kind() == SymbolKind::File).filter_map(|symbol| symbol.name().ok());
        // `tmpxft_000025c0_00000000-6_heat.compute_90.cudafe1.cpp`
        let stem = |name: &str| {
            let name = name.strip_suffix(".cudafe1.cpp")?;
            let file_name = name.strip_prefix("tmpxft_").and_then(|rest| rest.splitn(3, '_').nth(2)).unwrap_or(name);
            Some(file_name.split(".compute_").next()?.to_owned())
        };
        names.filter_map(stem).collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn two_compiles_agree_on_a_name_in_an_unnamed_namespace() {
        let plain = super::without_invented("_ZN38_GLOBAL__N__69e83a9f_6_app_cu_0ed40aca4anonEv");
        assert_eq!(plain, "_ZN4anonEv");
        assert_eq!(super::without_invented("_ZN43_GLOBAL__N__11111111_6_app_cu_22222222_77774anonEv"), plain);
    }
}
