use cedar_plugin::prelude::*;

#[derive(Params)]
struct Size {
    /// Bytes that set-up fills.
    bytes: usize,
}

struct Table(Vec<u8>);

impl Setup for Table {
    type Params = Size;

    fn setup(size: Size) -> Result<Self> {
        Ok(Self(vec![1; size.bytes]))
    }
}

/// Replaces each token by a random entry of a table.
#[transform]
fn draw_tokens(tokens: &mut Tensor<i32>, table: &Table) {
    for token in tokens.iter_mut() {
        *token = table.0[rand::random_range(..table.0.len())].into();
    }
}

/// Replaces one value.
#[transform]
fn draw_image(image: &mut Tensor<u8>, table: &Table) {
    image[0] = table.0[rand::random_range(..table.0.len())];
}
