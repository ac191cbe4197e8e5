//! Builds the libraries that need only a C compiler and the C library.

fn main() {
    println!("cargo::rerun-if-changed=native");
    let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    for name in ["opencl_layer", "build_recorder", "nvrtc_audit"] {
        let mut compiler = cc::Build::new().opt_level(1).debug(false).pic(true).get_compiler().to_command();
        compiler.args(["-shared", "-s", "-pthread", "-Wl,-z,nodelete", &format!("native/{name}.c"), "-ldl", "-o"]);
        let status = compiler.arg(out.join(format!("{name}.so"))).status().expect("a C compiler is installed");
        assert!(status.success(), "native/{name}.c does not compile");
    }
}
