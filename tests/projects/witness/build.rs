use std::{env, ffi::CStr, fs, os::raw::c_char, process::Command};

extern "C" {
    fn getuid() -> u32;
    fn gnu_get_libc_version() -> *const c_char;
}

fn main() {
    let out = env::var("OUT_DIR").unwrap();
    for (variable, language, name) in &[("CC", "c", "c_version"), ("CXX", "c++", "cxx_version")] {
        let object = format!("{}/{}.o", out, name);
        let mut compiler = Command::new(env::var(variable).unwrap());
        compiler.args(&["-c", "-fPIC", &format!("-DNAME={}", name), "-x", language, "src/version.c", "-o", &object]);
        assert!(compiler.status().unwrap().success());
        println!("cargo:rustc-cdylib-link-arg={}", object);
    }
    let rustc = Command::new(env::var("RUSTC").unwrap()).arg("-V").output().unwrap().stdout;
    let names: Vec<_> = env::vars_os().map(|(name, _)| name.into_string().unwrap()).collect();
    let report = format!(
        "{{\"rustc\": {:?}, \"glibc\": {:?}, \"user\": {}, \"node\": {:?}, \"variables\": {:?}}}",
        String::from_utf8(rustc).unwrap().trim(),
        unsafe { CStr::from_ptr(gnu_get_libc_version()) },
        unsafe { getuid() },
        env::var("SLURMD_NODENAME").unwrap_or_default(),
        names,
    );
    fs::write(format!("{}/report.json", out), report + "\0").unwrap();
}
