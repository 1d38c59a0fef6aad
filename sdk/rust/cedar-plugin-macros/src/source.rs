use crate::syntax::{attributes, is, options, tokens};
use proc_macro::{TokenStream, TokenTree};

pub fn expand(settings: TokenStream, item: TokenStream) -> Result<String, String> {
    let item = tokens(item);
    let ty = match &item[..] {
        [.., word, ty, TokenTree::Group(_)] if is(word, "for") => ty.to_string(),
        _ => return Err("#[source] goes before `impl Source for Name`, with no generics".into()),
    };
    let (mut name, mut describe) = (format!("{:?}", snake_case(&ty)), String::new());
    for (key, value) in options(settings) {
        match (key.as_str(), value.is_empty()) {
            ("name", false) => name = value,
            ("extensions", false) => describe += &format!("__spec.extensions = &{value};"),
            ("manifest", false) => describe += &format!("__spec.manifest = {value};"),
            _ => {
                return Err(format!(
                    "unknown option `{key}`: use extensions = [\"a\"], manifest = \"index.json\" or name = \"other\""
                ));
            }
        }
    }
    let doc = attributes(&item).0.doc;
    Ok(format!(
        r#"#[allow(unused_mut)]
        const _: () = {{
            extern "C" fn __register() {{
                let mut __spec = ::cedar_plugin::abi::Spec::new({name}, &[{doc}]);
                {describe}
                ::cedar_plugin::abi::register_source::<{ty}>(__spec);
            }}
            #[used]
            #[cfg_attr(target_family = "wasm", unsafe(link_section = ".init_array"))]
            static __REGISTER: extern "C" fn() = __register;
        }};"#
    ))
}

fn snake_case(name: &str) -> String {
    let (mut snake, mut in_word) = (String::new(), false);
    for letter in name.chars() {
        if letter.is_uppercase() && in_word {
            snake.push('_');
        }
        in_word = letter.is_lowercase() || letter.is_numeric();
        snake.extend(letter.to_lowercase());
    }
    snake
}
