use super::{Call, Spec};
use crate::{Error, Field, Result, Sample};

/// What an operator can return.
#[diagnostic::on_unimplemented(
    message = "an operator cannot return `{Self}`",
    note = "return (), bool, a Warp, a field such as Image or String, or a Vec of fields or of Sample, bare or in a Result"
)]
pub trait Outcome {
    fn describe(spec: &mut Spec);
    fn finish(self, call: &mut Call) -> Result<()>;
}

impl<T: Outcome, E: Into<Error>> Outcome for Result<T, E> {
    fn describe(spec: &mut Spec) {
        T::describe(spec);
    }

    fn finish(self, call: &mut Call) -> Result<()> {
        self.map_err(Into::into)?.finish(call)
    }
}

impl Outcome for () {
    fn describe(spec: &mut Spec) {
        spec.check_map();
    }

    fn finish(self, call: &mut Call) -> Result<()> {
        call.emit(None);
        Ok(())
    }
}

impl Outcome for bool {
    fn describe(spec: &mut Spec) {
        spec.kind = "filter";
    }

    fn finish(self, call: &mut Call) -> Result<()> {
        if self {
            call.emit_sample(Sample::default());
        }
        Ok(())
    }
}

impl<T: Field> Outcome for T {
    fn describe(spec: &mut Spec) {
        spec.write_output(T::TYPE);
    }

    fn finish(self, call: &mut Call) -> Result<()> {
        call.emit(Some(self.into_value()));
        Ok(())
    }
}

impl<T: Field> Outcome for Vec<T> {
    fn describe(spec: &mut Spec) {
        spec.kind = "flat_map";
        spec.write_output(T::TYPE);
    }

    fn finish(self, call: &mut Call) -> Result<()> {
        self.into_iter().try_for_each(|child| child.finish(call))
    }
}

impl Outcome for Vec<Sample> {
    fn describe(spec: &mut Spec) {
        (spec.kind, spec.opaque) = ("flat_map", true);
    }

    fn finish(self, call: &mut Call) -> Result<()> {
        self.into_iter().for_each(|child| call.emit_sample(child));
        Ok(())
    }
}
