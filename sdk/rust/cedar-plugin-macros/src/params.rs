use crate::syntax::{attributes, item, public, text, tokens, typed};
use proc_macro::{Delimiter, TokenStream};

pub fn expand(input: TokenStream) -> Result<String, String> {
    const SHAPE: &str = "Params needs a struct with named fields and no generics";
    let (name, fields) = item(&tokens(input), "struct", Delimiter::Brace).ok_or(SHAPE)?;
    let (mut describe, mut read) = (String::new(), String::new());
    for field in &fields {
        let (attributes, rest) = attributes(field);
        let (member, ty) = typed(rest).ok_or(SHAPE)?;
        let mut keys = String::new();
        for (key, value) in &attributes.param {
            if !["default", "min", "max", "choices"].contains(&key.as_str()) || value.is_empty() {
                return Err(format!(
                    "unknown option `{key}` on `{member}`: use default, min, max or choices, each with `= value`"
                ));
            }
            keys += &format!("({key:?}, &({value})),");
        }
        let (name, ty, doc) = (public(&member), text(ty), attributes.doc);
        describe += &format!("spec.param::<{ty}>({name}, &[{doc}], &[{keys}]);");
        read += &format!("{member}: ::cedar_plugin::abi::param(params, {name})?,");
    }
    Ok(format!(
        "impl ::cedar_plugin::Params for {name} {{
            fn describe(spec: &mut ::cedar_plugin::abi::Spec) {{ {describe} }}
            fn read(params: &::cedar_plugin::Sample) -> ::cedar_plugin::Result<Self> {{
                ::core::result::Result::Ok(Self {{ {read} }})
            }}
        }}
        impl ::cedar_plugin::Setup for {name} {{
            type Params = Self;
            fn setup(params: Self) -> ::cedar_plugin::Result<Self> {{ ::core::result::Result::Ok(params) }}
        }}"
    ))
}
