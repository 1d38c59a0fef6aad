//! How each type of argument is described, and taken from a sample.

use super::{Call, Spec};
use crate::{
    Boxes, Element, Field, Image, Keypoints, List, Masks, Params, Result, Rng, Sample, Setup,
    Struct, Tensor, Value,
};

/// What an operator can take as `&Self`.
#[diagnostic::on_unimplemented(
    message = "an operator cannot take `&{Self}`",
    note = "take a field such as &Image or &str, a struct with #[derive(Params)] or Setup, &Sample, or &mut Rng"
)]
pub trait Shared {
    /// What lasts for the step, and what lasts for one sample.
    type State: 'static;
    type Held;

    fn describe(spec: &mut Spec, name: &'static str);
    fn prepare(params: &Sample) -> Result<Self::State>;
    fn take(call: &mut Call, name: &str) -> Result<Self::Held>;
    fn view<'a>(state: &'a Self::State, held: &'a Self::Held) -> Result<&'a Self>;
}

impl<T: Setup> Shared for T {
    type State = T;
    type Held = ();

    fn describe(spec: &mut Spec, _: &'static str) {
        T::Params::describe(spec);
    }

    fn prepare(params: &Sample) -> Result<T> {
        T::setup(T::Params::read(params)?)
    }

    fn take(_: &mut Call, _: &str) -> Result<()> {
        Ok(())
    }

    fn view<'a>(state: &'a T, (): &'a ()) -> Result<&'a T> {
        Ok(state)
    }
}

/// Implements Shared for a type that is viewed in `$held`, and has the field type of `$like`.
macro_rules! shared {
    ($(impl$(<$element:ident: $bound:ident>)? for $ty:ty as $like:ty, in $held:ty, by $view:expr;)*) => {$(
        impl$(<$element: $bound>)? Shared for $ty {
            type State = ();
            type Held = $held;

            fn describe(spec: &mut Spec, name: &'static str) {
                spec.read(name, <$like as Field>::TYPE);
            }

            fn prepare(_: &Sample) -> Result<()> {
                Ok(())
            }

            fn take(call: &mut Call, name: &str) -> Result<$held> {
                call.sample.take(name)
            }

            fn view<'a>((): &'a (), held: &'a $held) -> Result<&'a Self> {
                $view(held)
            }
        }
    )*};
}

shared! {
    impl<T: Element> for Image<T> as Self, in Self, by Ok;
    impl<T: Element> for Tensor<T> as Self, in Self, by Ok;
    impl<T: Field> for List<T> as Self, in Self, by Ok;
    impl<T: Element> for Masks<T> as Self, in Self, by Ok;
    impl for Boxes as Self, in Self, by Ok;
    impl for Keypoints as Self, in Self, by Ok;
    impl for Struct as Self, in Self, by Ok;
    impl for Value as Self, in Self, by Ok;
    impl for i32 as Self, in Self, by Ok;
    impl for i64 as Self, in Self, by Ok;
    impl for f32 as Self, in Self, by Ok;
    impl for f64 as Self, in Self, by Ok;
    impl for String as Self, in Self, by Ok;
    impl for Vec<u8> as Self, in Self, by Ok;
    impl for str as String, in Value, by Value::text;
    impl for [u8] as Vec<u8>, in Value, by (|value: &'a Value| Ok(value.bytes()));
}

impl Shared for Sample {
    type State = ();
    type Held = Self;

    fn describe(spec: &mut Spec, _: &'static str) {
        spec.opaque = true;
    }

    fn prepare(_: &Sample) -> Result<()> {
        Ok(())
    }

    fn take(call: &mut Call, _: &str) -> Result<Self> {
        Ok(std::mem::take(&mut call.sample))
    }

    fn view<'a>((): &'a (), held: &'a Self) -> Result<&'a Self> {
        Ok(held)
    }
}

/// What an operator can take as `&mut Self`.
#[diagnostic::on_unimplemented(
    message = "an operator cannot take `&mut {Self}`",
    note = "take a field such as &mut Image or &mut String, &mut Sample, or &mut Rng; parameters are `&`"
)]
pub trait Mutable: Sized {
    fn describe(spec: &mut Spec, name: &'static str);
    fn take(call: &mut Call, name: &str) -> Result<Self>;
    fn put(self, call: &mut Call, name: &'static str);
}

impl<T: Field> Mutable for T {
    fn describe(spec: &mut Spec, name: &'static str) {
        spec.change(name, T::TYPE);
    }

    fn take(call: &mut Call, name: &str) -> Result<Self> {
        call.sample.take(name)
    }

    fn put(self, call: &mut Call, name: &'static str) {
        call.written.push((name, self.into_value()));
    }
}

impl Mutable for Sample {
    fn describe(spec: &mut Spec, _: &'static str) {
        (spec.opaque, spec.changes_sample) = (true, true);
    }

    fn take(call: &mut Call, name: &str) -> Result<Self> {
        <Self as Shared>::take(call, name)
    }

    fn put(self, call: &mut Call, _: &'static str) {
        call.sample = self;
    }
}

impl Mutable for Rng {
    fn describe(spec: &mut Spec, _: &'static str) {
        spec.random = true;
    }

    fn take(call: &mut Call, _: &str) -> Result<Self> {
        Ok(Rng::new(call.seed, call.salt))
    }

    fn put(self, _: &mut Call, _: &'static str) {}
}
