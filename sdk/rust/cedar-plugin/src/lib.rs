//! Write cedar-engine operators in Rust.
//!
//! ```
//! use cedar_plugin::prelude::*;
//!
//! #[derive(Params)]
//! struct Brighten {
//!     /// The most to add to each value.
//!     #[param(default = 20)]
//!     most: u8,
//! }
//!
//! /// Brightens an image by a random amount.
//! #[transform(random)]
//! fn brighten(image: &mut Image, p: &Brighten, rng: &mut Rng) -> Result<()> {
//!     let amount = rng.below(usize::from(p.most) + 1) as u8;
//!     image.iter_mut().for_each(|v| *v = v.saturating_add(amount));
//!     Ok(())
//! }
//!
//! // An operator is still a plain function, which `cargo test` can call.
//! let mut image = Image::from_vec(2, 1, 1, vec![0, 250]);
//! brighten(&mut image, &Brighten { most: 20 }, &mut Rng::new(0, 0)).unwrap();
//! assert_eq!(image[..], [7, 255]);
//! ```
#![warn(missing_docs)]
#![cfg_attr(cedar_capture, feature(internal_output_capture))]

#[doc(hidden)]
pub mod abi;
mod bfloat16;
mod field;
mod file;
mod host;
mod image;
mod nested;
mod params;
mod payload;
mod rng;
mod sample;
mod source;
mod targets;
mod tensor;
mod value;
mod warp;

pub use bfloat16::BFloat16;
/// Makes a struct an operator's parameters.
///
/// A member is a `bool`, a number, a `String`, a `Vec` of numbers or strings, or an `Option` of one
/// of those. Its doc comment documents it, and `#[param(...)]` takes `default`, `min`, `max` and
/// `choices`. One that has no default and is no `Option` is required.
pub use cedar_plugin_macros::Params;
/// Makes an `impl Source` a source, named after its type in snake case.
///
/// | Option | Says |
/// |---|---|
/// | `extensions = ["a", "b"]` | Which files of a folder it reads. It is required |
/// | `manifest = "index.json"` | Files of this name say which others to read. See [`Source::files`] |
/// | `name = "other"` | Its name in a pipeline |
pub use cedar_plugin_macros::source;
/// Makes a function an operator of the same name, and derives its spec.
///
/// | Argument | Is |
/// |---|---|
/// | `name: &T` | The field `name`, read. `T` is a [`Field`], `str` or `[u8]` |
/// | `name: &mut T` | The field `name`, read and written |
/// | `name: Option<&T>`, `Option<&mut T>` | The same, or `None` if the sample lacks it or it is null |
/// | `&P` | The step's parameters, or anything else that is [`Setup`] |
/// | `&Size` | The size of the image, in a warp |
/// | `&mut Rng` | The sample's random stream |
/// | `&Sample`, `&mut Sample` | All fields, which tells the optimizer nothing |
///
/// | Result, bare or in a [`Result`] | The operator is |
/// |---|---|
/// | `()` | A map |
/// | A [`Field`] | A map that writes it to `output` |
/// | A [`Warp`] | A warp: the engine moves the image and its targets |
/// | `bool` | A filter that keeps the sample if it is true |
/// | A `Vec` of a [`Field`] or of [`Sample`] | A flat-map |
///
/// | Option | Says |
/// |---|---|
/// | `random` | Results differ between epochs, so none is cached. Taking an [`Rng`] implies it |
/// | `output = "name"` | Where the result goes. The default is the first field read |
/// | `reshapes` | A `&mut` tensor or image may come back with another shape |
/// | `moves_pixels` | It flips, turns or shifts the image, so it is refused beside targets that it does not write |
/// | `batch` | It stands after `batch`, and sees whole batches |
/// | `pointwise`, `crops`, `cost = 2.5` | What the optimizer may assume |
pub use cedar_plugin_macros::transform;
pub use field::Field;
pub use file::File;
pub use host::{Level, asset, log};
pub use image::Image;
pub use nested::{List, Struct};
pub use params::{Params, Setup};
pub use rng::Rng;
pub use sample::Sample;
pub use source::{Record, Source};
pub use targets::{BoundingBox, Boxes, Keypoint, Keypoints, Masks};
pub use tensor::Tensor;
pub use value::{Element, Role, Value};
pub use warp::{Size, Warp};

/// Any error. `?` converts to it, and so does `"text".into()`.
pub type Error = Box<dyn std::error::Error>;

/// An operator's result. An error fails only its sample.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// All that most operators need.
pub mod prelude {
    pub use crate::{BFloat16, List, Struct};
    pub use crate::{BoundingBox, Boxes, Keypoint, Keypoints, Masks, Size, Warp};
    pub use crate::{File, Record, Source, source};
    pub use crate::{Image, Params, Result, Rng, Role, Sample, Setup, Tensor, Value};
    pub use crate::{Level, asset, log, transform};
}
