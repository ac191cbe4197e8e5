//! Turns CUDA's texture fetches and surface accesses into calls of a sampler in ordinary PTX, which every engine runs and guards.
//! A form that it does not know, such as a surface's reduction, stays as it is, and engines refuse it by name.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::cache::Entry;
use crate::{Error, Tool, link};

pub(crate) const LIBRARY: &str = concat!(
    "#define INLINE __device__ __forceinline__\n#define OUTLINE __device__ __noinline__ inline\n",
    include_str!("sampler.hpp"),
    include_str!("texture.cu"),
);

const DECLARATION: &str = ".extern .func (.param .align 4 .b8 texel[16]) __lanewise_texture(.param .b64 image, \
    .param .b32 form, .param .b32 layer, .param .b32 s, .param .b32 t, .param .b32 r);
.extern .func (.param .b64 address) __lanewise_surface(.param .b64 image, \
    .param .b32 form, .param .b32 layer, .param .b32 x, .param .b32 y, .param .b32 z);";

/// A texture has one level of detail, so the operands that choose a level are dropped.
static FETCH: LazyLock<Regex> = LazyLock::new(|| {
    let spelling = r"(?:tex(?:\.base|\.level|\.grad)?|tld4\.(?<component>[rgba]))\.(?<layered>a)?(?:(?<axes>[123])d|cube)\.v4\.[fsu]32\.(?<kind>[fs])32";
    let operands = r"\{(?<results>[^}]*)\}\s*,\s*\[\s*(?<handle>%\w+)\s*,\s*\{(?<coordinates>[^}]*)\}\s*\][^;]*;";
    Regex::new(&format!(r"(?m)^[ \t]*{spelling}\s+{operands}")).expect("a valid pattern")
});

static SURFACE_ACCESS: LazyLock<Regex> = LazyLock::new(|| {
    let spelling = r"su(?<verb>ld|st)\.b\.(?<layered>a)?(?<axes>[123])d(?:\.\w\w)?(?<vector>\.v[24])?\.b(?<bits>\d+)\.(?<outside>trap|clamp|zero)";
    let place = r"\[\s*(?<handle>%\w+)\s*,\s*\{(?<coordinates>[^}]*)\}\s*\]";
    let operands = format!(r"(?:\{{(?<loaded>[^}}]*)\}}\s*,\s*)?{place}(?:\s*,\s*\{{(?<stored>[^}}]*)\}})?\s*;");
    Regex::new(&format!(r"(?m)^[ \t]*{spelling}\s+{operands}")).expect("a valid pattern")
});

/// Declares and sets the arguments that both of the sampler's functions take.
fn arguments(found: &Captures, form: usize) -> String {
    let form = form.to_string();
    let coordinates = found["coordinates"].split(',').map(str::trim);
    let no_layer = found.name("layered").is_none().then_some("0");
    let words = [&*form].into_iter().chain(no_layer).chain(coordinates).chain(["0"; 3]).take(5);
    let passed = words.zip(0..).map(|(word, at)| format!(".param .b32 word{at}; st.param.b32 [word{at}], {word}; "));
    format!(".param .b64 image; st.param.b64 [image], {}; {}", &found["handle"], passed.collect::<String>())
}

/// The access itself stays on the user's line.
fn surface_access(access: &Captures) -> String {
    let vector = access.name("vector").map_or("", |found| found.as_str());
    let bytes = access["bits"].parse().unwrap_or(0) / 8 * vector.trim_start_matches(".v").parse().unwrap_or(1);
    let outside = ["trap", "clamp", "zero"].iter().position(|&mode| mode == &access["outside"]).unwrap_or(0);
    let form = access["axes"].parse().unwrap_or(1)
        | usize::from(access.name("layered").is_some()) << 2
        | outside << 3
        | bytes << 8;
    let data = access.name("loaded").or(access.name("stored")).map_or("", |found| found.as_str());
    let operand = if vector.is_empty() { data.to_owned() } else { format!("{{{data}}}") };
    let ty = format!("{vector}.b{}", &access["bits"]);
    let instruction = if &access["verb"] == "ld" {
        let register_bits = access["bits"].parse().unwrap_or(0).max(16);
        let zeros: String = data.split(',').map(|register| format!("mov.b{register_bits} {register}, 0; ")).collect();
        format!("{zeros}@%is_inside ld{ty} {operand}, [%surface_at];")
    } else {
        format!("@%is_inside st{ty} [%surface_at], {operand};")
    };
    format!(
        "\t{{ .reg .b64 %surface_at; .reg .pred %is_inside; {{ {}.param .b64 address;\n\
         \tcall (address), __lanewise_surface, (image, word0, word1, word2, word3, word4); \
         ld.param.b64 %surface_at, [address]; }}\n\tsetp.ne.u64 %is_inside, %surface_at, 0; {instruction} }}",
        arguments(access, form)
    )
}

fn call(fetch: &Captures) -> String {
    const CUBE: usize = 128;
    let axes = fetch.name("axes").map_or(CUBE, |axes| axes.as_str().parse().unwrap_or(1));
    let is_layered = fetch.name("layered").is_some();
    let gather = fetch
        .name("component")
        .and_then(|found| "rgba".find(found.as_str()))
        .map_or(0, |component| 16 | component << 5);
    let form = axes | usize::from(is_layered) << 2 | usize::from(&fetch["kind"] == "s") << 3 | gather;
    let taken =
        fetch["results"].split(',').zip(0..).map(|(into, at)| format!("ld.param.b32 {into}, [texel+{}]; ", 4 * at));
    format!(
        "\t{{ {}.param .align 4 .b8 texel[16];\n\
         \tcall (texel), __lanewise_texture, (image, word0, word1, word2, word3, word4); {}}}",
        arguments(fetch, form),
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

fn library(nvcc: &Tool) -> Result<String, Error> {
    let entry = Entry::new("samplers", &(&nvcc.version, LIBRARY));
    match entry.read().and_then(|bytes| String::from_utf8(bytes).ok()) {
        Some(ptx) => Ok(ptx),
        None => compile_library(nvcc).inspect(|ptx| entry.write(ptx.as_bytes())),
    }
}

pub(crate) fn supply(ptx: String, nvcc: &Tool) -> Result<String, Error> {
    if !FETCH.is_match(&ptx) && !SURFACE_ACCESS.is_match(&ptx) {
        return Ok(ptx);
    }
    let ptx = SURFACE_ACCESS.replace_all(&ptx, surface_access);
    let ptx =
        FETCH.replace_all(&ptx, call).replacen(".address_size 64", &format!(".address_size 64\n{DECLARATION}"), 1);
    Ok(link::append(&ptx, &library(nvcc)?))
}
