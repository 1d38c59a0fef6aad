use cedar_plugin::prelude::*;
use std::hint::black_box;

#[derive(Params)]
struct Work {
    /// How often to do the work, so that the cost of the call vanishes beside it.
    times: usize,
}

#[transform]
#[allow(clippy::needless_range_loop)] // Indexed loops are what most authors write.
fn blur(image: &mut Image, p: &Work) {
    let (step, stride) = (image.channels(), image.width() * image.channels());
    for _ in 0..p.times {
        let source = image.to_vec();
        for y in 1..image.height() - 1 {
            let rows = [y - 1, y, y + 1].map(|y| &source[y * stride..][..stride]);
            let out = &mut image[y * stride..][..stride];
            for x in step..stride - step {
                let across = |row: &[u8]| [x - step, x, x + step].map(|x| u16::from(row[x]));
                out[x] = (rows.into_iter().flat_map(across).sum::<u16>() / 9) as u8;
            }
        }
    }
}

#[transform]
fn solarize(image: &mut Image, p: &Work) {
    for _ in 0..p.times {
        let threshold = black_box(128);
        for v in black_box(&mut *image).iter_mut() {
            *v = if *v >= threshold { 255 - *v } else { *v };
        }
    }
}

/// Finds where each word starts and ends.
#[transform(output = "spans")]
fn split(text: &str, p: &Work) -> Tensor<u32> {
    let mut spans = Vec::new();
    for _ in 0..p.times {
        spans.clear();
        for word in black_box(text).split_whitespace() {
            let start = word.as_ptr().addr() - text.as_ptr().addr();
            spans.extend([start as u32, (start + word.len()) as u32]);
        }
    }
    spans.into()
}

#[transform]
fn keep_tokens(_tokens: &mut Tensor<i32>) {}

#[transform]
fn keep_image(_image: &mut Image) {}

#[transform]
fn cutout(image: &mut Image, rng: &mut Rng) {
    let (x, y) = (rng.below(image.width()), rng.below(image.height()));
    image.fill_rect(x, y, 32, 32, 0);
}

#[transform]
fn invert(image: &mut Image) {
    image.iter_mut().for_each(|v| *v = !*v);
}
