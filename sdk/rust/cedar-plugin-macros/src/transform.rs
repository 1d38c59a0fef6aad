use crate::syntax::{attributes, is, item, options, public, text, tokens, typed};
use proc_macro::{Delimiter, TokenStream, TokenTree};

/// The generated code, in the order in which it runs.
#[derive(Default)]
struct Parts {
    describe: String,
    prepare: String,
    take: String,
    arguments: String,
    put: String,
}

pub fn expand(settings: TokenStream, function: TokenStream) -> Result<String, String> {
    let function = tokens(function);
    let (name, arguments) = item(&function, "fn", Delimiter::Parenthesis)
        .ok_or("#[transform] needs a function with no generics")?;
    let mut parts = Parts::default();
    for (key, value) in options(settings) {
        parts.describe += &setting(&key, &value)?;
    }
    for (i, argument) in arguments.iter().enumerate() {
        parts.add(i, argument)?;
    }
    let blanks = "::core::unreachable!(),".repeat(arguments.len());
    let Parts {
        describe,
        prepare,
        take,
        arguments,
        put,
    } = parts;
    let (doc, public) = (attributes(&function).0.doc, public(&name));
    // The closure with blanks is never called. It only names the function's result type.
    Ok(format!(
        r#"#[allow(unreachable_code, unused_mut, clippy::diverging_sub_expression)]
        const _: () = {{
            use ::cedar_plugin::abi as __abi;
            extern "C" fn __register() {{
                let mut __spec = __abi::Spec::new({public}, &[{doc}]);
                {describe}
                __spec.returns(|| {name}({blanks}));
                __abi::register(__spec, |__params| {{
                    {prepare}
                    ::core::result::Result::Ok(::std::boxed::Box::new(move |__call: &mut __abi::Call| {{
                        {take}
                        let __result = {name}({arguments});
                        {put}
                        __abi::Outcome::finish(__result, __call)
                    }}))
                }});
            }}
            #[used]
            #[cfg_attr(target_family = "wasm", unsafe(link_section = ".init_array"))]
            static __REGISTER: extern "C" fn() = __register;
        }};"#
    ))
}

fn setting(key: &str, value: &str) -> Result<String, String> {
    match (key, value.is_empty()) {
        ("random" | "pointwise" | "crops" | "moves_pixels" | "reshapes" | "batch", true) => {
            Ok(format!("__spec.{key} = true;"))
        }
        ("cost", false) => Ok(format!(
            "__spec.cost = ::core::convert::From::from({value});"
        )),
        ("output", false) => Ok(format!(
            "__spec.output = ::core::option::Option::Some({value});"
        )),
        _ => Err(format!(
            "unknown option `{key}`: use random, pointwise, crops, moves_pixels, reshapes, batch, cost = 2.5 or output = \"field\""
        )),
    }
}

impl Parts {
    fn add(&mut self, i: usize, argument: &[TokenTree]) -> Result<(), String> {
        let (name, ty) =
            typed(attributes(argument).1).ok_or("an argument must be `name: &Type`")?;
        let field = public(name.trim_start_matches('_'));
        if let Some(inner) = inside_option(ty) {
            return self.add_optional(i, &field, inner);
        }
        match ty {
            [and, mutable, ty @ ..] if is(and, "&") && is(mutable, "mut") => {
                let ty = format!("<{} as __abi::Mutable>", text(ty));
                self.describe += &format!("{ty}::describe(&mut __spec, {field});");
                self.take += &format!("let mut __held{i} = {ty}::take(__call, {field})?;");
                self.arguments += &format!("&mut __held{i},");
                self.put += &format!("{ty}::put(__held{i}, __call, {field});");
            }
            [and, ty @ ..] if is(and, "&") => {
                let ty = format!("<{} as __abi::Shared>", text(ty));
                self.describe += &format!("{ty}::describe(&mut __spec, {field});");
                self.prepare += &format!("let __state{i} = {ty}::prepare(__params)?;");
                self.take += &format!("let __held{i} = {ty}::take(__call, {field})?;");
                self.arguments += &format!("{ty}::view(&__state{i}, &__held{i})?,");
            }
            _ => {
                let ty = text(ty);
                return Err(format!(
                    "`{name}` must be a reference: `&{ty}` to read it, `&mut {ty}` to change it"
                ));
            }
        }
        Ok(())
    }

    fn add_optional(&mut self, i: usize, field: &str, ty: &[TokenTree]) -> Result<(), String> {
        let ty = match ty {
            [and, mutable, ty @ ..] if is(and, "&") && is(mutable, "mut") => {
                let ty = format!("<{} as __abi::Mutable>", text(ty));
                self.arguments += &format!("__held{i}.as_mut(),");
                self.put += &format!(
                    "__held{i}.into_iter().for_each(|held| {ty}::put(held, __call, {field}));"
                );
                ty
            }
            [and, ty @ ..] if is(and, "&") => {
                let ty = format!("<{} as __abi::Shared>", text(ty));
                self.arguments +=
                    &format!("__held{i}.as_ref().map(|held| {ty}::view(&(), held)).transpose()?,");
                ty
            }
            _ => {
                return Err(format!(
                    "{field} must be `Option<&Type>` or `Option<&mut Type>`"
                ));
            }
        };
        self.describe +=
            &format!("{ty}::describe(&mut __spec, {field}); __spec.optional({field});");
        self.take += &format!("let mut __held{i} = __call.take_optional({field}, {ty}::take)?;");
        Ok(())
    }
}

fn inside_option(ty: &[TokenTree]) -> Option<&[TokenTree]> {
    match ty {
        [option, _, inner @ .., _] if is(option, "Option") => Some(inner),
        _ => None,
    }
}
