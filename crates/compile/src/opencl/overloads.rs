//! Writes the C++ that instantiates the library for one mangled name.

use lanewise_builtins::{AddressSpace, Parameter, Rounding, Signature, Value};

/// Templates of the library that have their builtin's own name.
const SAME_NAME: &str = "async_work_group_copy wait_group_events atomic_work_item_fence \
    prefetch get_fence sincos modf fract frexp lgamma_r remquo \
    get_local_linear_id get_global_linear_id get_sub_group_id get_sub_group_local_id get_num_sub_groups \
    get_enqueued_num_sub_groups get_max_sub_group_size get_sub_group_size sub_group_barrier sub_group_broadcast \
    sub_group_shuffle sub_group_shuffle_xor sub_group_shuffle_up sub_group_shuffle_down sub_group_all sub_group_any \
    work_group_all work_group_any work_group_broadcast get_image_width get_image_height get_image_depth \
    get_image_array_size get_image_channel_order get_image_channel_data_type get_image_dim";

const ATOMICS: &str = "add sub min max and or xor xchg inc dec cmpxchg init load store exchange compare_exchange \
    fetch_add fetch_sub fetch_min fetch_max fetch_and fetch_or fetch_xor flag_test_and_set flag_clear";

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

fn width(digits: &str) -> Option<usize> {
    if digits.is_empty() { Some(1) } else { digits.parse().ok() }
}

/// `vload4`, `vloada_half3`, `vstore_half2_rtz` and their kin.
fn vector_access(name: &str) -> Option<String> {
    let (name, rounding) = Rounding::split(name);
    let (verb, rest) = ["vload", "vstore"].into_iter().find_map(|verb| Some((verb, name.strip_prefix(verb)?)))?;
    let Some((aligned, digits)) = rest.split_once("_half") else { return Some(format!("{verb}<{}>", width(rest)?)) };
    let width = width(digits)?;
    let stride = if aligned.is_empty() { width } else { width.next_power_of_two() };
    Some(match verb {
        "vload" => format!("vload_half<{width}, {stride}>"),
        _ => format!("vstore_half<{width}, {stride}, Rounding::{:?}>", rounding.unwrap_or(Rounding::NearestEven)),
    })
}

fn atomic(name: &str) -> Option<String> {
    let operation = name.strip_prefix("atomic_").or(name.strip_prefix("atom_"))?;
    let operation = operation.trim_end_matches("_explicit").trim_end_matches("_strong").trim_end_matches("_weak");
    is_among(ATOMICS, operation).then(|| format!("atomic_{operation}"))
}

fn collective(name: &str) -> Option<String> {
    let (function, fold) = name.rsplit_once('_')?;
    let shape = function.strip_prefix("sub_group_").or(function.strip_prefix("work_group_"))?;
    let is_known = is_among("reduce scan_inclusive scan_exclusive", shape) && is_among("add min max", fold);
    is_known.then(|| format!("{function}<Fold::{fold}>"))
}

fn template(signature: &Signature) -> Option<String> {
    Some(match signature.name.as_str() {
        name if is_among(SAME_NAME, name) => name.into(),
        "async_work_group_strided_copy" => {
            let is_to_local = matches!(signature.parameters.first()?, Parameter::Pointer(AddressSpace::Local, _));
            format!("strided_copy<{is_to_local}>")
        }
        "read_imagef" => "read_image<float>".into(),
        "read_imageh" => "read_image<half>".into(),
        "read_imagei" => "read_image<int>".into(),
        "read_imageui" => "read_image<uint>".into(),
        "write_imagef" | "write_imageh" | "write_imagei" | "write_imageui" => "write_image".into(),
        name => vector_access(name).or_else(|| atomic(name)).or_else(|| collective(name))?,
    })
}

fn type_name(parameter: &Parameter) -> Option<String> {
    Some(match parameter {
        Parameter::Value(Value { scalar, width }) => format!("Vector<{}, {width}>", scalar.name()),
        Parameter::Void => "void".into(),
        Parameter::Named(name) if name.starts_with("memory_") => "int".into(),
        Parameter::Named(name) if name.starts_with("ocl_") => "ulong".into(),
        Parameter::Named(_) => return None,
        Parameter::Pointer(AddressSpace::Generic, to) => format!("{} *", type_name(to)?),
        Parameter::Pointer(space, to) => format!("SPACE({}) {} *", *space as u8, type_name(to)?),
    })
}

/// Templates take generic pointers, and know an image's kind by its type.
fn argument(parameter: &Parameter, name: &str) -> Option<String> {
    Some(match parameter {
        Parameter::Pointer(_, to) => format!("({} *){name}", type_name(to)?),
        Parameter::Named(kind) if kind.starts_with("ocl_image") => {
            let axes = kind.chars().find(char::is_ascii_digit).filter(|_| !kind.contains("msaa"))?;
            format!("Picture<{axes}, {}, {}>{{(Image *){name}}}", kind.contains("array"), kind.contains("depth"))
        }
        _ => name.into(),
    })
}

/// `None` when the library has no such builtin.
pub fn definition(mangled: &str) -> Option<String> {
    if let Some(space) = mangled.strip_prefix("__to_").filter(|space| is_among("global local private", space)) {
        return Some(format!("extern \"C\" auto {mangled}(void *pointer) {{ return to_{space}(pointer); }}\n"));
    }
    let signature = Signature::demangle(mangled)?;
    let template = template(&signature)?;
    let mut parameters = Vec::new();
    let mut arguments = Vec::new();
    for (index, parameter) in signature.parameters.iter().enumerate() {
        parameters.push(format!("{} a{index}", type_name(parameter)?));
        arguments.push(argument(parameter, &format!("a{index}"))?);
    }
    let parameters = parameters.join(", ");
    let arguments = arguments.join(", ");
    Some(format!("extern \"C\" auto {mangled}({parameters}) {{ return {template}({arguments}); }}\n"))
}
