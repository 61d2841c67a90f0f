// A thread-local with a destructor is what ties Rust code to glibc 2.18.
thread_local!(static NUMBERS: Vec<i32> = vec![21]);

#[sample_macro::unchanged]
#[no_mangle]
pub extern "C" fn sample(number: i32) -> i32 {
    std::thread::spawn(move || NUMBERS.with(|numbers| numbers[0] * number)).join().unwrap_or(-1)
}
