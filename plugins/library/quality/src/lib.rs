//! The quality and repetition rules of the Gopher paper (Rae et al., 2021, appendix A.1.1).
//!
//! Hot loops are kept in functions of their own with `inline(never)`, since the engine's compiler
//! runs out of registers in a large one.
#![forbid(unsafe_code)]

mod bits;
mod duplicates;
mod ngrams;
mod quality;
mod repetition;
mod tokens;

use cedar_plugin::prelude::*;
use quality::Quality;
use repetition::Repetition;

/// Keeps texts that read as prose, by Gopher's quality rules.
#[transform(cost = 3)]
fn gopher_quality(text: &str, rules: &Quality) -> bool {
    rules.first_broken(text).is_none()
}

/// Keeps texts with few repeated paragraphs, lines and phrases, by Gopher's repetition rules.
#[transform(cost = 10)]
fn gopher_repetition(text: &str, rules: &Repetition) -> bool {
    rules.first_broken(text).is_none()
}

/// Names the parameter by which gopher_quality would drop a text, or writes an empty string.
#[transform(cost = 3, output = "quality_reason")]
fn quality_reason(text: &str, rules: &Quality) -> String {
    rules.first_broken(text).unwrap_or_default().into()
}

/// Names the parameter by which gopher_repetition would drop a text, or writes an empty string.
#[transform(cost = 10, output = "repetition_reason")]
fn repetition_reason(text: &str, rules: &Repetition) -> String {
    rules.first_broken(text).unwrap_or_default().into()
}

/// With a whole of 0 it is NaN, which breaks no bound.
fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole as f64
}

fn first_true<const N: usize>(rules: [(bool, &'static str); N]) -> Option<&'static str> {
    rules.iter().find(|rule| rule.0).map(|rule| rule.1)
}
