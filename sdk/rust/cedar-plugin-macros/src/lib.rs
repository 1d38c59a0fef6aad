//! The macros of `cedar-plugin`, which documents them.
//!
//! They read only names, and leave types to traits. That needs no parser for Rust, so a new plugin
//! builds in seconds and offline.

mod params;
mod source;
mod syntax;
mod transform;

use proc_macro::TokenStream;

/// Makes a function an operator.
#[proc_macro_attribute]
pub fn transform(options: TokenStream, mut function: TokenStream) -> TokenStream {
    function.extend(code(transform::expand(options, function.clone())));
    function
}

/// Makes an `impl Source` a source.
#[proc_macro_attribute]
pub fn source(options: TokenStream, mut item: TokenStream) -> TokenStream {
    item.extend(code(source::expand(options, item.clone())));
    item
}

/// Makes a struct an operator's parameters.
#[proc_macro_derive(Params, attributes(param))]
pub fn derive_params(item: TokenStream) -> TokenStream {
    code(params::expand(item))
}

fn code(expansion: Result<String, String>) -> TokenStream {
    let text = expansion.unwrap_or_else(|message| format!("::core::compile_error!({message:?});"));
    text.parse().expect("the expansion is made of whole tokens")
}
