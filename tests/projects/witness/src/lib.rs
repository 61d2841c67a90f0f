use std::os::raw::{c_int, c_long, c_void};

extern "C" {
    fn PyModule_Create2(definition: *mut usize, version: c_int) -> *mut c_void;
    fn PyModule_AddIntConstant(module: *mut c_void, name: *const u8, value: c_long) -> c_int;
    fn PyModule_AddStringConstant(module: *mut c_void, name: *const u8, value: *const u8) -> c_int;
    fn c_version() -> *const u8;
    fn cxx_version() -> *const u8;
}

const REPORT: &str = include_str!(concat!(env!("OUT_DIR"), "/report.json"));
const STABLE_ABI: c_int = 3;

#[no_mangle]
pub unsafe extern "C" fn PyInit_witness() -> *mut c_void {
    // A PyModuleDef, all of whose fields are one word wide: here a reference count and a name.
    let definition = Box::leak(Box::new([0; 13]));
    definition[0] = 1;
    definition[5] = b"witness\0".as_ptr() as usize;
    let module = PyModule_Create2(definition.as_mut_ptr(), STABLE_ABI);
    // In a thread, so that the extension imports glibc's pthread and TLS functions.
    let answer = std::thread::spawn(|| 6 * 7).join().unwrap();
    PyModule_AddIntConstant(module, b"ANSWER\0".as_ptr(), answer);
    PyModule_AddStringConstant(module, b"REPORT\0".as_ptr(), REPORT.as_ptr());
    PyModule_AddStringConstant(module, b"CC\0".as_ptr(), c_version());
    PyModule_AddStringConstant(module, b"CXX\0".as_ptr(), cxx_version());
    module
}
