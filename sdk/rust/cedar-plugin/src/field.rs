use crate::abi::Type;
use crate::payload::Payload;
use crate::value::Kind;
use crate::{Element, Result, Tensor, Value};

/// A type that a field can have: an [`Image`](crate::Image), a [`Tensor`], a `String`, bytes as a
/// `Vec<u8>`, an `i32`, `i64`, `f32` or `f64`, a [`Struct`](crate::Struct), a
/// [`List`](crate::List), [`Boxes`](crate::Boxes), [`Masks`](crate::Masks),
/// [`Keypoints`](crate::Keypoints), or any [`Value`].
#[diagnostic::on_unimplemented(
    message = "a field cannot be a `{Self}`",
    note = "use Image, Boxes, Masks, Keypoints, Tensor, String, Vec<u8>, i32, i64, f32, f64, Struct, List or Value; Tensor::from takes a Vec of numbers"
)]
pub trait Field: Sized {
    #[doc(hidden)]
    const TYPE: Type;
    #[doc(hidden)]
    fn from_value(value: Value) -> Result<Self>;
    #[doc(hidden)]
    fn into_value(self) -> Value;
}

impl Field for Value {
    const TYPE: Type = Type::of(Kind::Null);

    fn from_value(value: Value) -> Result<Self> {
        Ok(value)
    }

    fn into_value(self) -> Value {
        self
    }
}

impl Field for String {
    const TYPE: Type = Type::of(Kind::String);

    fn from_value(value: Value) -> Result<Self> {
        value.text().map(String::from)
    }

    fn into_value(self) -> Value {
        Value::of(Kind::String, Payload::owned(self.into_bytes()))
    }
}

impl Field for Vec<u8> {
    const TYPE: Type = Type::of(Kind::Bytes);

    fn from_value(value: Value) -> Result<Self> {
        value.expect(value.kind == Kind::Bytes, "bytes")?;
        Ok(value.bytes().to_vec())
    }

    fn into_value(self) -> Value {
        Value::of(Kind::Bytes, Payload::owned(self))
    }
}

macro_rules! scalars {
    ($($ty:ty),*) => {$(
        impl Field for $ty {
            const TYPE: Type = Type::tensor(<$ty>::DTYPE, Some(0));

            fn from_value(value: Value) -> Result<Self> {
                value.expect(value.rank == 0, "one number")?;
                Ok(value.to::<Tensor<$ty>>()?[0])
            }

            fn into_value(self) -> Value {
                Tensor::from_vec(&[], vec![self]).into_value()
            }
        }
    )*};
}
scalars!(i32, i64, f32, f64);
