"""What is particular to compiling Rust."""
