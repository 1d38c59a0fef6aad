use crate::abi::Spec;
use crate::{Result, Sample, Tensor, Value};

/// An operator's parameters. Derive it.
pub trait Params: Sized {
    #[doc(hidden)]
    fn describe(spec: &mut Spec);
    #[doc(hidden)]
    fn read(params: &Sample) -> Result<Self>;
}

impl Params for () {
    fn describe(_: &mut Spec) {}

    fn read(_: &Sample) -> Result<Self> {
        Ok(())
    }
}

/// What an operator builds once for each step and instance, and then takes as `&Self`: a compiled
/// pattern, say, or a vocabulary from an [`asset`](crate::asset).
pub trait Setup: Sized + 'static {
    /// The parameters that it is built from, or `()`.
    type Params: Params;

    /// Builds it. An error here refuses the pipeline before any data is read.
    fn setup(params: Self::Params) -> Result<Self>;
}

/// The type of one parameter.
#[diagnostic::on_unimplemented(
    message = "a parameter cannot be a `{Self}`",
    note = "use bool, a number, String, a Vec of numbers or strings, or an Option of one of those"
)]
pub trait Param: Sized {
    const TYPE: &str;
    /// The bounds that the type itself sets.
    const MIN: Option<f64> = None;
    const MAX: Option<f64> = None;

    fn from_value(value: &Value) -> Result<Self>;

    fn absent() -> Option<Self> {
        None
    }
}

/// Reads one member of a derived struct.
pub fn param<T: Param>(params: &Sample, name: &str) -> Result<T> {
    let value = match params.get(name) {
        Some(value) => T::from_value(value),
        None => T::absent().ok_or_else(|| "it is required".into()),
    };
    value.map_err(|e| format!("parameter {name}: {e}").into())
}

impl<T: Param> Param for Option<T> {
    const TYPE: &str = T::TYPE;
    const MIN: Option<f64> = T::MIN;
    const MAX: Option<f64> = T::MAX;

    fn from_value(value: &Value) -> Result<Self> {
        T::from_value(value).map(Some)
    }

    fn absent() -> Option<Self> {
        Some(None)
    }
}

impl Param for bool {
    const TYPE: &str = "bool";

    fn from_value(value: &Value) -> Result<Self> {
        value.expect(value.dtype == crate::value::BOOL, "bool")?;
        Ok(value.bytes() != [0])
    }
}

impl Param for String {
    const TYPE: &str = "string";

    fn from_value(value: &Value) -> Result<Self> {
        value.text().map(String::from)
    }
}

impl Param for Vec<String> {
    const TYPE: &str = "strings";

    fn from_value(value: &Value) -> Result<Self> {
        value.items().iter().map(Param::from_value).collect()
    }
}

macro_rules! numbers {
    ($name:literal, $wire:ty, $convert:expr; $($ty:ty: $min:expr, $max:expr;)*) => {$(
        impl Param for Vec<$ty> {
            const TYPE: &str = concat!($name, "s");
            const MIN: Option<f64> = $min;
            const MAX: Option<f64> = $max;

            fn from_value(value: &Value) -> Result<Self> {
                value.clone().to::<Tensor<$wire>>()?.iter().copied().map($convert).collect()
            }
        }

        impl Param for $ty {
            const TYPE: &str = $name;
            const MIN: Option<f64> = $min;
            const MAX: Option<f64> = $max;

            fn from_value(value: &Value) -> Result<Self> {
                value.clone().to::<$wire>().and_then($convert)
            }
        }
    )*};
}

fn narrow<T: TryFrom<i64>>(n: i64) -> Result<T> {
    T::try_from(n).map_err(|_| format!("{n} is out of range").into())
}

fn round(x: f64) -> Result<f32> {
    Ok(x as f32)
}

numbers! { "int", i64, narrow;
    u8: Some(0.0), Some(255.0);
    u16: Some(0.0), Some(65535.0);
    u32: Some(0.0), None;
    u64: Some(0.0), None;
    usize: Some(0.0), None;
    i8: Some(-128.0), Some(127.0);
    i16: Some(-32768.0), Some(32767.0);
    i32: None, None;
    i64: None, None;
    isize: None, None;
}
numbers! { "float", f64, round; f32: None, None; }
numbers! { "float", f64, Ok; f64: None, None; }
