#![forbid(unsafe_code)]

use cedar_plugin::prelude::*;

#[derive(Params)]
struct Solarize {
    /// Values from this one up are inverted.
    #[param(default = 128)]
    threshold: u8,
}

/// Inverts the bright values of an image, as torchvision's `solarize` does.
#[transform(pointwise, cost = 0.1)]
fn solarize(image: &mut Image, p: &Solarize) {
    // Storing every value, changed or not, lets the compiler use SIMD.
    for v in image.iter_mut() {
        *v = if *v >= p.threshold { 255 - *v } else { *v };
    }
}
