//! clang's command lines for the two sides of a C++ AMP source, and the headers that both read.

use lanewise_program::options::{Word, words};

use crate::sources::preprocessor::for_preprocessor;
use crate::sources::unit::SUPPORT_FOLDER;
use crate::workspace::{OUTPUT, Recipe};
use crate::{Error, Unit};

pub const DEVICE_ONLY: &str = "--cuda-device-only";

/// PTX for the oldest target runs on every GPU. `__declspec(property)` is how swizzles and `accelerator` are spelt.
/// A constexpr function stays the host's, or `std::sqrt` would collide with `fast_math::sqrt`.
const SHARED: &str = "-x cuda -std=c++17 -nocudainc -nocudalib --cuda-gpu-arch=sm_75 --cuda-feature=+ptx78 -fdeclspec \
    -Xclang -fno-cuda-host-device-constexpr -ffp-contract=off -w -Wno-c++11-narrowing -Wno-register";
/// Templates are read only when they are used, as Microsoft's compiler did. glibc's headers must still see GNU C.
const MICROSOFT: &str = "-fms-extensions -fdelayed-template-parsing -fms-compatibility -fms-compatibility-version=19.30 -fgnuc-version=4.2.1 -D_M_X64=100 -D_M_AMD64=100";
const OVERLAY: &str = "any-case.yaml";
/// By default clang describes a class only where its constructor is emitted, and ours are always inlined.
const DEVICE: &str = "-S -O0 -g -fno-dwarf-directory-asm -Xclang -debug-info-kind=limited";
const HOST: &str = "--cuda-host-only -c -O1 -fPIC";

macro_rules! headers {
    ($($name:literal),*) => { &[$((concat!("include/", $name), include_str!(concat!("include/", $name)))),*] };
}

const HEADERS: &[(&str, &str)] = headers![
    "amp.h",
    "amp_graphics.h",
    "amp_math.h",
    "amp_short_vectors.h",
    "assert.h",
    "conio.h",
    "ppl.h",
    "SDKDDKVer.h",
    "tchar.h",
    "windows.h",
    "windows/console.h",
    "windows/crt.h",
    "amp/accelerator.h",
    "amp/array.h",
    "amp/copy.h",
    "amp/index.h",
    "amp/intrinsics.h",
    "amp/launch.h",
    "amp/prelude.h",
    "amp/staging.h",
    "amp/view.h"
];

pub enum Side {
    Device,
    Host,
}

pub fn recipe(unit: &Unit, side: Side) -> Result<Recipe, Error> {
    let for_side = match side {
        Side::Device => format!("{DEVICE_ONLY} {DEVICE}"),
        Side::Host => HOST.to_owned(),
    };
    let include = format!(
        "-isystem {SUPPORT_FOLDER}/include -include {SUPPORT_FOLDER}/include/amp/prelude.h -ivfsoverlay {SUPPORT_FOLDER}/{OVERLAY}"
    );
    let mut arguments: Vec<String> =
        [SHARED, MICROSOFT, &for_side, &include].join(" ").split(' ').map(str::to_owned).collect();
    for word in words(&unit.options)? {
        match word {
            Word::Other(option) if matches!(&*option, "-std=c++20" | "-std=c++23") => arguments.push(option),
            // The headers need C++17, which takes what older standards did.
            Word::Other(option)
                if ["-std=", "-O", "-g", "-W", "-w", "-l", "-L", "-pthread"]
                    .iter()
                    .any(|start| option.starts_with(start)) => {}
            Word::Other(option) => {
                return Err(Error::Invalid(format!(
                    "the option `{option}` is not allowed\nhelp: C++ AMP sources take -D, -U, -I and -std"
                )));
            }
            shared => arguments.extend(for_preprocessor(shared)?),
        }
    }
    arguments.extend(["-I.".into(), "-o".into(), OUTPUT.into(), unit.main.clone()]);
    let headers = HEADERS.iter().map(|&(name, text)| (name.to_owned(), text.to_owned()));
    Ok(Recipe { arguments, files: headers.chain([(OVERLAY.to_owned(), overlay(unit))]).collect(), revision: 2 })
}

/// Lets an `#include` name a header in any case, as Windows does. No name has a `"` or a `\`.
fn overlay(unit: &Unit) -> String {
    let ours = HEADERS.iter().map(|(name, _)| format!("{SUPPORT_FOLDER}/{name}"));
    let entry = |name| format!("{{type: file, name: \"./{name}\", external-contents: \"./{name}\"}}");
    let entries: Vec<String> = unit.files.keys().cloned().chain(ours).map(entry).collect();
    format!("{{version: 0, case-sensitive: false, redirecting-with: fallback, roots: [{}]}}", entries.join(",\n"))
}
