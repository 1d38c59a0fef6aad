//! JSON as the engine's own sources give it: objects are structs, and lists of one kind of number are tensors.

use cedar_plugin::prelude::*;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

pub fn parse(text: &str) -> Result<Value> {
    let parsed = Parser(text).deserialize(&mut json5::Deserializer::from_str(text))?;
    Ok(parsed.into_value(Role::None))
}

/// Numbers stay bare until it is known whether they are the elements of a tensor.
enum Parsed {
    Integer(i64),
    Float(f64),
    Integers(Vec<i64>),
    Floats(Vec<f64>),
    Other(Value),
}

impl Parsed {
    fn into_value(self, role: Role) -> Value {
        match self {
            Self::Integer(n) => Value::new(n),
            Self::Float(x) => Value::new(x),
            Self::Integers(all) => Value::new(Tensor::from(all).with_role(role)),
            Self::Floats(all) => Value::new(Tensor::from(all).with_role(role)),
            Self::Other(value) => value,
        }
    }
}

/// It holds the whole text.
#[derive(Clone, Copy)]
struct Parser<'a>(&'a str);

impl<'de> DeserializeSeed<'de> for Parser<'_> {
    type Value = Parsed;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Parsed, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Parser<'_> {
    type Value = Parsed;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Parsed, E> {
        Ok(Parsed::Other(Value::NULL))
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Parsed, E> {
        Ok(Parsed::Other(Value::bool(truth)))
    }

    fn visit_i64<E>(self, n: i64) -> Result<Parsed, E> {
        Ok(Parsed::Integer(n))
    }

    fn visit_u64<E>(self, n: u64) -> Result<Parsed, E> {
        let unsigned = |_| Parsed::Other(Value::new(Tensor::from_vec(&[], vec![n])));
        Ok(n.try_into().map_or_else(unsigned, Parsed::Integer))
    }

    fn visit_f64<E: Error>(self, x: f64) -> Result<Parsed, E> {
        // The crate rounds a huge integer. Python writes a float of that size with an exponent.
        let mut digits = self.0.split(|c: char| !c.is_ascii_digit());
        if x.abs() >= i64::MAX as f64 && digits.any(|run| run.parse() == Ok(x.abs())) {
            return Err(E::custom(
                "an integer needs more than 64 bits; write it as a string",
            ));
        }
        Ok(Parsed::Float(x))
    }

    fn visit_str<E>(self, text: &str) -> Result<Parsed, E> {
        Ok(Parsed::Other(Value::new(text.to_owned())))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Parsed, A::Error> {
        let mut members = Struct::new();
        while let Some(name) = map.next_key::<String>()? {
            members.set(&name, map.next_value_seed(self)?.into_value(Role::Numbers));
        }
        Ok(Parsed::Other(Value::new(members)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Parsed, A::Error> {
        let (mut integers, mut floats, mut items) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(item) = list.next_element_seed(self)? {
            match item {
                Parsed::Integer(n) if floats.is_empty() && items.is_empty() => integers.push(n),
                Parsed::Float(x) if integers.is_empty() && items.is_empty() => floats.push(x),
                other => {
                    items.extend(integers.drain(..).map(Value::new));
                    items.extend(floats.drain(..).map(Value::new));
                    items.push(other.into_value(Role::Numbers));
                }
            }
        }
        Ok(match (integers.is_empty(), floats.is_empty()) {
            (false, _) => Parsed::Integers(integers),
            (_, false) => Parsed::Floats(floats),
            _ => Parsed::Other(Value::list(items)),
        })
    }
}
