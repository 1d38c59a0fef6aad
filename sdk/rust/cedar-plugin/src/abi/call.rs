use super::{Reader, Writer};
use crate::payload::Payload;
use crate::value::Kind;
use crate::{Error, Result, Sample, Value};
use std::any::Any;

/// An operator with its set-up, as a function of one sample.
pub type Kernel = Box<dyn Fn(&mut Call) -> Result<()>>;

pub struct Step {
    pub(super) kernel: Kernel,
    pub(super) salt: u64,
    /// The field that the function's result goes to.
    pub(super) output: &'static str,
}

/// One call from the host, and the sample that it has come to.
#[derive(Default)]
pub struct Call {
    /// The fields that no argument has taken.
    pub(super) sample: Sample,
    pub(super) seed: u64,
    pub(super) salt: u64,
    pub(super) written: Vec<(&'static str, Value)>,
    origin: u32,
    output: &'static str,
    reply: Writer,
    /// These keep results in place until the call ends.
    owners: Vec<Box<dyn Any>>,
}

impl Call {
    /// Applies a step to a request, and returns the reply's table.
    pub fn apply(&mut self, step: &Step, mut request: Reader, fail: impl Fn(u32, Error)) -> &[u8] {
        (self.salt, self.output) = (step.salt, step.output);
        self.reply.start();
        for _ in 0..request.samples {
            (self.seed, self.origin) = request.next_into(&mut self.sample).expect("bad request");
            if let Err(error) = super::scope::within(self.origin, || (step.kernel)(self)) {
                fail(self.origin, error);
            }
            self.written
                .drain(..)
                .for_each(|(_, mut value)| value.retire(&mut self.owners));
            self.sample.key = None;
            self.sample
                .fields
                .drain(..)
                .for_each(|(_, mut value)| value.retire(&mut self.owners));
            assert!(
                Payload::loans() == 0,
                "the operator kept part of a sample; keep a clone instead"
            );
        }
        self.reply.finish()
    }

    /// Takes a field that the host sends as a null if the sample lacks it.
    pub fn take_optional<T>(
        &mut self,
        name: &str,
        take: fn(&mut Self, &str) -> Result<T>,
    ) -> Result<Option<T>> {
        if self
            .sample
            .get(name)
            .is_some_and(|value| value.kind != Kind::Null)
        {
            return take(self, name).map(Some);
        }
        self.sample.remove(name);
        Ok(None)
    }

    /// Frees the results.
    pub fn end(&mut self) {
        self.owners.clear();
    }

    /// Replies with the fields written, those left in a whole sample, and the function's result.
    pub(super) fn emit(&mut self, result: Option<Value>) {
        self.reply.sample(b"", 0, self.origin);
        for (name, value) in &self.written {
            self.reply.field(name.as_bytes(), value, &mut address);
        }
        for (name, value) in &self.sample.fields {
            self.reply.field(name.bytes(), value, &mut address);
        }
        if let Some(mut value) = result {
            self.reply
                .field(self.output.as_bytes(), &value, &mut address);
            value.retire(&mut self.owners);
        }
    }

    pub(super) fn emit_sample(&mut self, sample: Sample) {
        self.reply.sample(b"", 0, self.origin);
        for (name, mut value) in sample.fields {
            self.reply.field(name.bytes(), &value, &mut address);
            value.retire(&mut self.owners);
        }
    }
}

fn address(payload: &[u8]) -> u64 {
    payload.as_ptr().expose_provenance() as u64
}
