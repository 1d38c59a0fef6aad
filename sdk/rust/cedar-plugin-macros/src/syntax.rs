//! The few pieces of syntax that the macros need.

use proc_macro::{Delimiter, TokenStream, TokenTree};

pub fn tokens(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

pub fn text(tokens: &[TokenTree]) -> String {
    tokens.iter().cloned().collect::<TokenStream>().to_string()
}

pub fn is(token: &TokenTree, word: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == word
}

/// Splits a list at its commas, but not at those between angle brackets.
pub fn list(stream: TokenStream) -> Vec<Vec<TokenTree>> {
    let (mut items, mut depth) = (vec![Vec::new()], 0_usize);
    for token in stream {
        match &token {
            t if is(t, ",") && depth == 0 => {
                items.push(Vec::new());
                continue;
            }
            TokenTree::Punct(p) if *p == '<' && !has_value(items.last()) => depth += 1,
            TokenTree::Punct(p) if *p == '>' => depth = depth.saturating_sub(1),
            _ => {}
        }
        items.last_mut().expect("never empty").push(token);
    }
    items.retain(|item| !item.is_empty());
    items
}

/// After `=` comes an expression, where `<` is an operator.
fn has_value(item: Option<&Vec<TokenTree>>) -> bool {
    item.is_some_and(|tokens| tokens.iter().any(|t| is(t, "=")))
}

/// Reads `flag, name = value` as pairs, where a flag's value is empty.
pub fn options(stream: TokenStream) -> Vec<(String, String)> {
    let pair = |item: Vec<TokenTree>| match &item[..] {
        [name, equals, value @ ..] if is(equals, "=") => (name.to_string(), text(value)),
        flag => (text(flag), String::new()),
    };
    list(stream).into_iter().map(pair).collect()
}

/// The attributes before an item or a field.
#[derive(Default)]
pub struct Attributes {
    /// The doc comment's lines, as the items of an array.
    pub doc: String,
    /// What `#[param(...)]` holds.
    pub param: Vec<(String, String)>,
}

pub fn attributes(mut rest: &[TokenTree]) -> (Attributes, &[TokenTree]) {
    let mut found = Attributes::default();
    while let [TokenTree::Punct(_), TokenTree::Group(attribute), after @ ..] = rest {
        match &tokens(attribute.stream())[..] {
            [name, _, line @ ..] if is(name, "doc") && !line.is_empty() => {
                found.doc += &(text(line) + ",");
            }
            [name, TokenTree::Group(g)] if is(name, "param") => {
                found.param.extend(options(g.stream()));
            }
            _ => {}
        }
        rest = after;
    }
    (found, rest)
}

/// Finds `keyword name`, then a group, and returns the name and the group's list.
pub fn item(
    tokens: &[TokenTree],
    keyword: &str,
    delimiter: Delimiter,
) -> Option<(String, Vec<Vec<TokenTree>>)> {
    tokens.windows(3).find_map(|window| match window {
        [word, name, TokenTree::Group(g)] if is(word, keyword) && g.delimiter() == delimiter => {
            Some((name.to_string(), list(g.stream())))
        }
        _ => None,
    })
}

/// Splits `name: Type`, after any visibility.
pub fn typed(tokens: &[TokenTree]) -> Option<(String, &[TokenTree])> {
    let colon = tokens.iter().position(|t| is(t, ":"))?;
    Some((tokens[..colon].last()?.to_string(), &tokens[colon + 1..]))
}

/// The name that users of the operator see, as a string literal.
pub fn public(identifier: &str) -> String {
    format!("{:?}", identifier.trim_start_matches("r#"))
}
