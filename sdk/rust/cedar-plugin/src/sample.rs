use crate::payload::Payload;
use crate::{Field, Result, Value};

/// A whole sample: named fields, in no particular order.
#[derive(Clone, Default)]
pub struct Sample {
    pub(crate) key: Option<Payload>,
    pub(crate) fields: Vec<(Payload, Value)>,
}

impl Sample {
    /// The sample's key, such as a relative path. It is empty in one that you made.
    pub fn key(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(self.key.as_ref().map_or(&[], Payload::bytes))
    }

    /// The fields and their names.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.fields.iter().map(|(name, value)| (text(name), value))
    }

    /// Finds a field, or a member of a struct by a path such as `meta.url`.
    pub fn get(&self, name: &str) -> Option<&Value> {
        Value::at(name, &|name| self.position(name).map(|i| &self.fields[i].1))
    }

    /// Removes a field, if it is there.
    pub fn remove(&mut self, name: &str) -> Option<Value> {
        self.position(name).map(|i| self.fields.swap_remove(i).1)
    }

    /// Removes a field that must be there and have this type. [`Sample::set`] puts it back.
    /// Of a struct's member it gives a copy.
    pub fn take<T: Field>(&mut self, name: &str) -> Result<T> {
        match self.remove(name).or_else(|| self.get(name).cloned()) {
            Some(value) => value
                .to()
                .map_err(|e| format!("field {name:?}: {e}").into()),
            None => Err(format!("the sample has no field {name:?}").into()),
        }
    }

    /// Adds or replaces a field.
    pub fn set(&mut self, name: &str, field: impl Field) {
        match self.position(name) {
            Some(i) => self.fields[i].1 = field.into_value(),
            None => self
                .fields
                .push((Payload::owned(name.as_bytes().to_vec()), field.into_value())),
        }
    }

    /// [`Sample::set`], for building a sample in one expression.
    #[must_use]
    pub fn with(mut self, name: &str, field: impl Field) -> Self {
        self.set(name, field);
        self
    }

    fn position(&self, name: &str) -> Option<usize> {
        // Comparing bytes in line is several times faster than memcmp on names this short.
        self.fields
            .iter()
            .position(|(n, _)| n.bytes().iter().eq(name.as_bytes()))
    }
}

fn text(name: &Payload) -> &str {
    std::str::from_utf8(name.bytes()).expect("a field's name is UTF-8")
}
