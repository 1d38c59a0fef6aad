//! What the macros use, and the module's side of docs/reference/wasm-abi.md. It may change.

mod argument;
mod call;
#[cfg(target_family = "wasm")]
mod exports;
mod json;
mod outcome;
#[cfg(target_family = "wasm")]
pub(crate) mod print;
mod reader;
mod scope;
#[cfg(target_family = "wasm")]
mod seeds;
mod source;
mod spec;
mod writer;

pub use crate::params::param;
pub use argument::{Mutable, Shared};
pub use call::{Call, Kernel, Step};
pub use outcome::Outcome;
pub use reader::Reader;
pub use source::register_source;
pub use spec::{Spec, Type};
pub use writer::Writer;

use crate::{Result, Sample};
use std::cell::RefCell;

type Prepare = fn(&Sample) -> Result<Kernel>;

thread_local!(static OPERATORS: RefCell<Vec<(Spec, Prepare)>> = const { RefCell::new(Vec::new()) });

/// Adds an operator. Each `#[transform]` calls it when the instance starts.
pub fn register(spec: Spec, prepare: Prepare) {
    OPERATORS.with_borrow_mut(|operators| {
        let at = operators.partition_point(|(other, _)| other.name < spec.name);
        operators.insert(at, (spec, prepare));
    });
}

/// The specs of all operators, by name.
pub fn specs() -> String {
    OPERATORS.with_borrow(|operators| {
        let specs = json::array(operators.iter().map(|(spec, _)| spec.json()));
        format!(r#"{{"operators":{specs}}}"#)
    })
}

/// Sets up a step of the operator with this index in [`specs`].
pub fn prepare(operator: usize, salt: u64, params: &Sample) -> Result<Step> {
    OPERATORS.with_borrow(|operators| {
        let (spec, prepare) = &operators[operator];
        Ok(Step {
            kernel: scope::within(scope::NO_SAMPLE, || prepare(params))?,
            salt,
            output: spec.output.unwrap_or_default(),
        })
    })
}
