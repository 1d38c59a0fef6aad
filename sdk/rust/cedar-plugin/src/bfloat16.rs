/// The upper half of an `f32`, as `image.to_float` can give. It converts from and to `f32`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct BFloat16(u16);

impl From<BFloat16> for f32 {
    fn from(x: BFloat16) -> Self {
        Self::from_bits(u32::from(x.0) << 16)
    }
}

/// Rounds to the nearest, and a tie to the even one.
impl From<f32> for BFloat16 {
    fn from(x: f32) -> Self {
        let bits = x.to_bits();
        if x.is_nan() {
            return Self((bits >> 16) as u16 | 0x40);
        }
        Self(((bits + 0x7fff + (bits >> 16 & 1)) >> 16) as u16)
    }
}
