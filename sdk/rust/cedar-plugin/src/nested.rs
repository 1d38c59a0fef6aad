use crate::abi::Type;
use crate::payload::Payload;
use crate::value::Kind;
use crate::{Field, Result, Value};
use std::ops::{Deref, DerefMut};

/// Named members in a fixed order, such as those of a JSON object.
#[derive(Clone, Default)]
pub struct Struct {
    /// Each name as a string, and then its value, as in a frame.
    items: Vec<Value>,
}

impl Struct {
    /// Makes a struct with no members.
    pub fn new() -> Self {
        Self::default()
    }

    /// The members and their names, in order.
    pub fn members(&self) -> impl Iterator<Item = (&str, &Value)> {
        members(&self.items)
    }

    /// Finds a member.
    pub fn get(&self, name: &str) -> Option<&Value> {
        position(&self.items, name).map(|i| &self.items[i])
    }

    /// Copies a member that must be there and have this type.
    pub fn read<T: Field>(&self, name: &str) -> Result<T> {
        match self.get(name) {
            Some(value) => {
                T::from_value(value.clone()).map_err(|e| format!("member {name:?}: {e}").into())
            }
            None => Err(format!("the struct has no member {name:?}").into()),
        }
    }

    /// Replaces a member in its place, or adds it at the end.
    pub fn set(&mut self, name: &str, member: impl Field) {
        match position(&self.items, name) {
            Some(i) => self.items[i] = member.into_value(),
            None => {
                let name = Value::of(Kind::String, Payload::owned(name.as_bytes().to_vec()));
                self.items.extend([name, member.into_value()]);
            }
        }
    }

    /// The same as [`Struct::set`], for building a struct in one expression.
    #[must_use]
    pub fn with(mut self, name: &str, member: impl Field) -> Self {
        self.set(name, member);
        self
    }

    /// Removes a member, if it is there. The others keep their order.
    pub fn remove(&mut self, name: &str) -> Option<Value> {
        let i = position(&self.items, name)?;
        self.items.drain(i - 1..=i).next_back()
    }
}

pub(crate) fn members(items: &[Value]) -> impl Iterator<Item = (&str, &Value)> {
    // The engine checks that what it sends and what it gets back is UTF-8.
    let pairs = items.chunks_exact(2);
    pairs.map(|pair| (pair[0].text().unwrap_or_default(), &pair[1]))
}

/// The index of a member's value.
pub(crate) fn position(items: &[Value], name: &str) -> Option<usize> {
    let mut names = items.iter().step_by(2);
    let member = names.position(|n| n.bytes().iter().eq(name.as_bytes()))?;
    Some(2 * member + 1)
}

impl Field for Struct {
    const TYPE: Type = Type::of(Kind::Struct);

    fn from_value(value: Value) -> Result<Self> {
        value.expect(value.kind == Kind::Struct, "struct")?;
        Ok(Self { items: value.items })
    }

    fn into_value(self) -> Value {
        Value {
            kind: Kind::Struct,
            items: self.items,
            ..Value::NULL
        }
    }
}

/// A list field whose items have one type, as in `List<Struct>`. It derefs to a `Vec`, which as an
/// operator's result would mean several samples.
#[derive(Clone)]
pub struct List<T = Value>(Vec<T>);

impl<T> From<Vec<T>> for List<T> {
    fn from(items: Vec<T>) -> Self {
        Self(items)
    }
}

impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(items.into_iter().collect())
    }
}

impl<T> Deref for List<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<T> DerefMut for List<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

impl<T: Field> Field for List<T> {
    const TYPE: Type = Type::of(Kind::List);

    fn from_value(value: Value) -> Result<Self> {
        value.expect(value.kind == Kind::List, "list")?;
        let item = |(i, item)| T::from_value(item).map_err(|e| format!("item {i}: {e}").into());
        value.items.into_iter().enumerate().map(item).collect()
    }

    fn into_value(self) -> Value {
        Value::list(self.0.into_iter().map(T::into_value).collect())
    }
}
