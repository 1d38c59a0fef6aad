//! As much of writing JSON as a spec needs.

use std::fmt::Write;

pub trait Json {
    fn json(&self) -> String;
}

pub fn array(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(","))
}

/// An object's members, with their values as JSON.
#[derive(Clone, Default)]
pub struct Object(Vec<(&'static str, String)>);

impl Object {
    pub fn raw(&mut self, key: &'static str, json: String) -> &mut Self {
        self.0.retain(|(other, _)| *other != key);
        self.0.push((key, json));
        self
    }

    pub fn set(&mut self, key: &'static str, value: impl Json) -> &mut Self {
        self.raw(key, value.json())
    }

    pub fn set_if(&mut self, wanted: bool, key: &'static str, value: impl Json) -> &mut Self {
        if wanted { self.set(key, value) } else { self }
    }
}

impl Json for Object {
    fn json(&self) -> String {
        let members = self
            .0
            .iter()
            .map(|(key, value)| format!(r#""{key}":{value}"#));
        format!("{{{}}}", members.collect::<Vec<_>>().join(","))
    }
}

impl Json for &str {
    fn json(&self) -> String {
        let mut text = String::from('"');
        for c in self.chars() {
            if c < ' ' || c == '"' || c == '\\' {
                let _ = write!(text, "\\u{:04x}", u32::from(c));
            } else {
                text.push(c);
            }
        }
        text + "\""
    }
}

impl<T: Json, const N: usize> Json for [T; N] {
    fn json(&self) -> String {
        array(self.iter().map(Json::json))
    }
}

macro_rules! displayed {
    ($($ty:ty),*) => {$(
        impl Json for $ty {
            fn json(&self) -> String {
                self.to_string()
            }
        }
    )*};
}
displayed!(
    bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64
);
