//! Masks with a bit for each of 64 bytes of a text, the first in the lowest bit.

pub const BLOCK: usize = 64;

/// Visits a text's blocks. The last one is padded with at least one space.
#[inline(always)]
pub fn for_each_block(text: &str, mut visit: impl FnMut(usize, &[u8; BLOCK])) {
    let (whole, rest) = text.as_bytes().as_chunks();
    let mut last = [b' '; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    for i in 0..=whole.len() {
        visit(i * BLOCK, whole.get(i).unwrap_or(&last));
    }
}

/// The bytes from `low` to `high`.
#[cfg(target_family = "wasm")]
#[inline(always)]
pub fn within(block: &[u8; BLOCK], low: u8, high: u8) -> u64 {
    use std::arch::wasm32::{u8x16_bitmask, u8x16_le, u8x16_splat, u8x16_sub, u64x2};
    let halves: &[[u8; 8]] = block.as_chunks().0;
    (0..4).fold(0, |mask, i| {
        let half = |j: usize| u64::from_le_bytes(halves[2 * i + j]);
        let offsets = u8x16_sub(u64x2(half(0), half(1)), u8x16_splat(low));
        let found = u8x16_bitmask(u8x16_le(offsets, u8x16_splat(high - low)));
        mask | (u64::from(found) << (16 * i))
    })
}

#[cfg(not(target_family = "wasm"))]
pub fn within(block: &[u8; BLOCK], low: u8, high: u8) -> u64 {
    let bit = |i: usize| u64::from((low..=high).contains(&block[i])) << i;
    (0..BLOCK).map(bit).sum()
}

/// The bytes that follow one of `mask`, given the mask of the block before.
pub fn after(mask: u64, before: u64) -> u64 {
    (mask << 1) | (before >> 63)
}

/// The positions of a mask's bytes, in a block that starts at `start`.
pub fn positions(start: usize, mut mask: u64) -> impl Iterator<Item = usize> {
    (0..mask.count_ones()).map(move |_| {
        let position = start + mask.trailing_zeros() as usize;
        mask &= mask - 1;
        position
    })
}
