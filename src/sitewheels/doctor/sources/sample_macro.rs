// rustc loads this into its own process, so it must suit the glibc that rustc runs on.
extern crate proc_macro;

#[proc_macro_attribute]
pub fn unchanged(_: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    item
}
