use pyo3::prelude::*;

/// Counts in a thread, so that the extension imports glibc's pthread and TLS functions.
#[pyfunction]
fn count_words(text: String) -> usize {
    std::thread::spawn(move || text.split_whitespace().count()).join().unwrap()
}

#[pymodule]
fn tiny_maturin(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(count_words, module)?)
}
