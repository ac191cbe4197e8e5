//! Values that the OpenCL C specification fixes, at the edges of each family of builtins.

use lanewise_builtins::{AddressSpace, Parameter, Scalar, Signature, Value, find};

fn call(name: &str, arguments: &[Vec<u8>]) -> Vec<u8> {
    let builtin = find(name).unwrap_or_else(|| panic!("{name} is not found"));
    let mut result = vec![0xaa; builtin.result.bytes()];
    builtin.call(&arguments.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut result);
    result
}

/// Compares bits, so the sign of a zero counts.
macro_rules! check {
    ($name:literal, $([$($argument:expr),*]),* => [$($expected:expr),*]) => {
        let arguments = [$([$($argument.to_le_bytes()),*].concat()),*];
        assert_eq!(call($name, &arguments), [$($expected.to_le_bytes()),*].concat(), $name);
    };
}

#[test]
fn conversions_round_once_and_saturate() {
    check!("_Z16convert_char_sati", [300i32] => [127i8]);
    check!("_Z12convert_chari", [300i32] => [44i8]);
    check!("_Z22convert_uchar4_sat_rteDv4_f", [-1f32, 2.5f32, f32::NAN, 1e9f32] => [0u8, 2u8, 0u8, 255u8]);
    check!("_Z15convert_int_rtnf", [-0.5f32] => [-1i32]);
    check!("_Z17convert_float_rtpi", [16_777_217i32] => [16_777_218f32]);
    check!("_Z17convert_float_rtzi", [-16_777_219i32] => [-16_777_218f32]);
    check!("_Z13convert_floati", [16_777_219i32] => [16_777_220f32]);
    check!("_Z18convert_double_rtzm", [u64::MAX] => [18_446_744_073_709_549_568f64]);
    check!("_Z17convert_float_rtzd", [1e300f64] => [f32::MAX]);
    check!("_Z17convert_float_rtpd", [1e-300f64] => [f32::from_bits(1)]);
    check!("_Z12convert_halfd", [1.000_488_281_250_001f64] => [0x3c01u16]);
    check!("_Z16convert_half_rtni", [70_000i32] => [0x7bffu16]);
}

#[test]
fn integers_do_not_wrap_on_the_way() {
    check!("_Z6mul_himm", [u64::MAX], [u64::MAX] => [u64::MAX - 1]);
    check!("_Z6mul_hill", [i64::MIN], [2i64] => [-1i64]);
    check!("_Z7mad_satmmm", [u64::MAX], [u64::MAX], [1u64] => [u64::MAX]);
    check!("_Z8abs_diffcc", [-128i32], [127i32] => [255u8]);
    check!("_Z6rotatess", [0x4001i32], [-2i32] => [0x5000i16]);
    check!("_Z8upsamplech", [-1i32], [2u32] => [-254i16]);
    check!("_Z3clzDv2_c", [0i8, -1i8] => [8i8, 0i8]);
    check!("_Z5clampDv2_iii", [-9i32, 9i32], [0i32], [5i32] => [0i32, 5i32]);
}

#[test]
fn a_narrow_result_is_widened_by_its_sign() {
    let mut result = [0; 4];
    find("_Z3mincc").unwrap().call(&[&(-3i32).to_le_bytes(), &7i32.to_le_bytes()], &mut result);
    assert_eq!(i32::from_le_bytes(result), -3);
}

#[test]
fn math_keeps_its_special_values() {
    check!("_Z5sinpiDv2_f", [3f32, -1e30f32] => [0f32, -0f32]);
    check!("_Z5cospid", [2.5f64] => [0f64]);
    check!("_Z5tanpiDv4_f", [1f32, 2f32, 0.5f32, 1.5f32] => [-0f32, 0f32, f32::INFINITY, f32::NEG_INFINITY]);
    check!("_Z5rootndi", [-(2f64.powi(999))], [3i32] => [-(2f64.powi(333))]);
    check!("_Z9nextafterff", [0f32], [-1f32] => [-f32::from_bits(1)]);
    check!("_Z5ilogbDv2_f", [0f32, f32::from_bits(1)] => [i32::MIN, -149i32]);
    check!("_Z4stepfDv2_f", [1f32], [0f32, 1f32] => [0f32, 1f32]);
    check!("_Z11native_sqrtf", [9f32] => [3f32]);
    check!("_Z3cosDh", [0u16] => [0x3c00u16]);
}

#[test]
fn whole_vectors() {
    check!("_Z6lengthDv3_f", [2f32, 3f32, 6f32, f32::NAN] => [7f32]);
    check!("_Z9normalizeDv2_d", [f64::NEG_INFINITY, 5f64] => [-1f64, 0f64]);
    check!("_Z5crossDv3_fS_", [1f32, 0f32, 0f32], [0f32, 1f32, 0f32] => [0f32, 0f32, 1f32, 0f32]);
    check!("_Z5isnanDv2_d", [f64::NAN, 0f64] => [-1i64, 0i64]);
    check!("_Z5isnand", [f64::NAN] => [1i32]);
    check!("_Z6selectDv2_iS_S_", [1i32, 2i32], [3i32, 4i32], [1i32, -1i32] => [1i32, 4i32]);
    check!("_Z6selectiii", [1i32], [3i32], [1i32] => [3i32]);
    check!("_Z8shuffle2Dv2_sS_Dv4_t", [1i16, 2i16], [3i16, 4i16], [3u16, 4u16, 1u16, 6u16] => [4i16, 1i16, 2i16, 3i16]);
    check!("_Z3anyDv2_c", [1i8, -1i8] => [1i32]);
}

#[test]
fn names_are_read_with_their_substitutions() {
    let float4 = Parameter::Value(Value { scalar: Scalar::Float, width: 4 });
    let pointer = |space| Parameter::Pointer(space, Box::new(float4.clone()));
    let copy = Signature::demangle("_Z21async_work_group_copyPU3AS3Dv4_fPU3AS1KS_m9ocl_event").unwrap();
    assert_eq!(copy.parameters[..2], [pointer(AddressSpace::Local), pointer(AddressSpace::Global)]);
    for name in ["_Z5fractfPf", "_Z3sinS_", "_Z99sin", "_Z3sin", "_Z3sinU", "printf", "_Z13get_global_idj"] {
        assert!(find(name).is_none(), "{name}");
    }
}
