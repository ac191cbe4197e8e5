//! Turns CUDA's texture fetches into calls of a sampler in ordinary PTX, which every engine runs and guards.
//! A form that it does not know, such as a cube map's, stays as it is, and engines refuse it by name.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::{Error, Tool, link};

pub(crate) const LIBRARY: &str = concat!(
    "#define INLINE __device__ __forceinline__\n#define OUTLINE __device__ __noinline__ inline\n",
    include_str!("sampler.hpp"),
    include_str!("texture.cu"),
);

const DECLARATION: &str = ".extern .func (.param .align 4 .b8 texel[16]) __lanewise_texture(.param .b64 image, \
    .param .b32 form, .param .b32 layer, .param .b32 s, .param .b32 t, .param .b32 r);";

/// A texture has one level of detail, so the operands that choose a level are dropped.
static FETCH: LazyLock<Regex> = LazyLock::new(|| {
    let spelling = r"(?:tex(?:\.base|\.level|\.grad)?|tld4\.(?<component>[rgba]))\.(?<layered>a)?(?<axes>[123])d\.v4\.[fsu]32\.(?<kind>[fs])32";
    let operands = r"\{(?<results>[^}]*)\}\s*,\s*\[\s*(?<handle>%\w+)\s*,\s*\{(?<coordinates>[^}]*)\}\s*\][^;]*;";
    Regex::new(&format!(r"(?m)^[ \t]*{spelling}\s+{operands}")).expect("a valid pattern")
});

fn call(fetch: &Captures) -> String {
    let axes: usize = fetch["axes"].parse().unwrap_or(1);
    let is_layered = fetch.name("layered").is_some();
    let gather =
        fetch.name("component").and_then(|it| "rgba".find(it.as_str())).map_or(0, |component| 16 | component << 5);
    let form = (axes | usize::from(is_layered) << 2 | usize::from(&fetch["kind"] == "s") << 3 | gather).to_string();
    let coordinates = fetch["coordinates"].split(',').map(str::trim);
    let words = [&*form].into_iter().chain((!is_layered).then_some("0")).chain(coordinates).chain(["0"; 3]).take(5);
    let passed = words.zip(0..).map(|(word, at)| format!(".param .b32 word{at}; st.param.b32 [word{at}], {word}; "));
    let taken =
        fetch["results"].split(',').zip(0..).map(|(into, at)| format!("ld.param.b32 {into}, [texel+{}]; ", 4 * at));
    format!(
        "\t{{ .param .b64 image; st.param.b64 [image], {}; {}.param .align 4 .b8 texel[16];\n\
         \tcall (texel), __lanewise_texture, (image, word0, word1, word2, word3, word4); {}}}",
        &fetch["handle"],
        passed.collect::<String>(),
        taken.collect::<String>()
    )
}

fn compile_library(nvcc: &Tool) -> Result<String, Error> {
    let failed = || Error::while_trying("compile the texture sampler");
    let folder = tempfile::tempdir().map_err(failed())?;
    fs::write(folder.path().join("sampler.cu"), LIBRARY).map_err(failed())?;
    let mut command = Command::new(&nvcc.path);
    command
        .current_dir(&folder)
        .env("TMPDIR", folder.path())
        .env_remove("NVCC_APPEND_FLAGS")
        .env_remove("NVCC_PREPEND_FLAGS");
    let output = command.args(["-ptx", "-rdc=true", "-fmad=false", "-w", "sampler.cu"]).output().map_err(failed())?;
    if !output.status.success() {
        return Err(Error::Failed(format!(
            "cannot compile the texture sampler: {}",
            String::from_utf8_lossy(&output.stderr)
        )));
    }
    fs::read_to_string(folder.path().join("sampler.ptx")).map_err(failed())
}

pub(crate) fn supply(ptx: String, nvcc: &Tool) -> Result<String, Error> {
    if !FETCH.is_match(&ptx) {
        return Ok(ptx);
    }
    let ptx =
        FETCH.replace_all(&ptx, call).replacen(".address_size 64", &format!(".address_size 64\n{DECLARATION}"), 1);
    Ok(link::append(&ptx, &compile_library(nvcc)?))
}
