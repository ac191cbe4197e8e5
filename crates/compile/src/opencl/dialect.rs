//! The macros and extensions that a source is compiled with: the simulator's, corrected by the device's wherever
//! the source names one. So `#if` takes the device's branch, while most sources have one cached program for all devices.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Target, Unit};

/// It decides the type of `1.0`, and so matters even to a source that never names it.
const DOUBLES: [&str; 2] = ["cl_khr_fp64", "__opencl_c_fp64"];

/// What the builtins library and the simulator supply.
const EXTENSIONS: &str = "cl_khr_fp64 cl_khr_fp16 cl_khr_byte_addressable_store cl_khr_3d_image_writes \
    cl_khr_depth_images cl_khr_global_int32_base_atomics cl_khr_global_int32_extended_atomics \
    cl_khr_local_int32_base_atomics cl_khr_local_int32_extended_atomics cl_khr_int64_base_atomics \
    cl_khr_int64_extended_atomics cl_khr_subgroups cl_khr_subgroup_extended_types cl_khr_subgroup_shuffle \
    cl_khr_subgroup_shuffle_relative __opencl_c_fp64 __opencl_c_int64 __opencl_c_images __opencl_c_3d_image_writes \
    __opencl_c_read_write_images __opencl_c_generic_address_space __opencl_c_program_scope_global_variables \
    __opencl_c_atomic_order_acq_rel __opencl_c_atomic_order_seq_cst __opencl_c_atomic_scope_device \
    __opencl_c_atomic_scope_all_devices __opencl_c_subgroups __opencl_c_work_group_collective_functions";

const MACROS: [&str; 2] = ["__OPENCL_VERSION__=300", "__IMAGE_SUPPORT__=1"];

/// clang refuses a feature without the ones that it goes with.
const NEEDS: [(&str, &str); 8] = [
    ("cl_khr_fp64", "__opencl_c_fp64"),
    ("__opencl_c_fp64", "cl_khr_fp64"),
    ("__opencl_c_read_write_images", "__opencl_c_images"),
    ("__opencl_c_3d_image_writes", "__opencl_c_images"),
    ("cl_khr_3d_image_writes", "__opencl_c_3d_image_writes"),
    ("__opencl_c_3d_image_writes", "cl_khr_3d_image_writes"),
    ("__opencl_c_pipes", "__opencl_c_generic_address_space"),
    ("__opencl_c_device_enqueue", "__opencl_c_generic_address_space"),
];

fn by_name<'a>(macros: impl IntoIterator<Item = &'a str>) -> BTreeMap<&'a str, &'a str> {
    macros.into_iter().map(|text| text.split_once('=').unwrap_or((text, "1"))).collect()
}

pub struct Dialect {
    /// clang's arguments that switch extensions on.
    pub arguments: [String; 2],
    /// To be read after clang's own header, some of whose macros it replaces.
    pub header: String,
}

pub fn choose(unit: &Unit, target: &Target) -> Dialect {
    let texts = unit.files.values().map(Vec::as_slice).chain(unit.options.iter().map(String::as_bytes));
    let words = texts.flat_map(|text| text.split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_'));
    let named: BTreeSet<&[u8]> = words.collect();
    let is_named = |name: &str| named.contains(name.as_bytes());

    let mut extensions: BTreeSet<&str> = EXTENSIONS.split(' ').collect();
    let mut macros = by_name(MACROS);
    if let Some(reported) = &target.opencl_extensions {
        let has = |name: &str| reported.iter().any(|known| known == name);
        extensions.retain(|name| if DOUBLES.contains(name) { has(DOUBLES[0]) } else { has(name) || !is_named(name) });
        extensions.extend(reported.iter().map(String::as_str).filter(|name| is_named(name)));
        macros = by_name(target.opencl_macros.iter().map(String::as_str));
    }
    for (feature, needed) in NEEDS {
        if !extensions.contains(needed) {
            extensions.remove(feature);
        }
    }
    // clang defines no macro for an extension that it has never heard of.
    macros.extend(extensions.iter().filter(|name| name.starts_with("cl_")).map(|&name| (name, "1")));
    macros.retain(|name, _| is_named(name));

    let enabled: String = extensions.iter().map(|name| format!(",+{name}")).collect();
    let header = macros.iter().map(|(name, value)| format!("#undef {name}\n#define {name} {value}\n")).collect();
    Dialect { arguments: ["-Xclang".into(), format!("-cl-ext=-all{enabled}")], header }
}

pub fn has_doubles(arguments: &[String]) -> bool {
    arguments.iter().any(|argument| argument.starts_with("-cl-ext=") && argument.contains(DOUBLES[0]))
}
