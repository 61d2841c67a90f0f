fn main() {
    cc::Build::new().file("src/level.c").compile("c_part");
    cc::Build::new().cpp(true).file("src/level.cc").compile("cxx_part");
}
