//! Finds the equal items of a list.

use std::hint::select_unpredictable;
use std::ops::Range;

const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// Which items of a list are equal.
#[derive(Default)]
pub struct Duplicates {
    /// For each item, the index of the first that equals it.
    pub firsts: Vec<u32>,
    /// At the index of each first item, how many equal it.
    pub counts: Vec<u32>,
    /// A hash table of first items, each as its index plus 1.
    slots: Vec<u32>,
}

impl Duplicates {
    /// Compares items by their keys, and where those are equal by `same`, which takes two indexes.
    #[inline(never)]
    pub fn find(&mut self, keys: &[u64], same: impl Fn(usize, usize) -> bool) {
        let size = (3 * keys.len()).next_power_of_two().max(2);
        let (shift, mask) = (64 - size.trailing_zeros(), size - 1);
        let slots = zeros(&mut self.slots, size);
        let firsts = zeros(&mut self.firsts, keys.len());
        let counts = zeros(&mut self.counts, keys.len());
        for (i, &key) in keys.iter().enumerate() {
            let mut slot = (mix(key) >> shift) as usize;
            let first = loop {
                let Some(other) = (slots[slot] as usize).checked_sub(1) else {
                    slots[slot] = i as u32 + 1;
                    break i;
                };
                if keys[other] == key && same(other, i) {
                    break other;
                }
                slot = (slot + 1) & mask;
            };
            firsts[i] = first as u32;
            counts[first] += 1;
        }
    }

    /// How many items equal this one, itself included.
    pub fn count(&self, index: usize) -> u32 {
        self.counts[self.firsts[index] as usize]
    }
}

fn zeros(vector: &mut Vec<u32>, len: usize) -> &mut [u32] {
    vector.clear();
    vector.resize(len, 0);
    vector
}

/// Makes the high bits depend on all of a key.
pub fn mix(key: u64) -> u64 {
    (key ^ (key >> 29)).wrapping_mul(MULTIPLIER)
}

/// Marks a key that two texts may share.
pub const HASHED: u64 = 1 << 63;

/// The keys of a text's parts. That of one with under 8 bytes holds them all, and their number.
#[inline(never)]
pub fn keys(text: &str, parts: &[Range<usize>]) -> Vec<u64> {
    // With the padding, 8 bytes can be read wherever a part starts.
    let padded = [text.as_bytes(), &[0; 8]].concat();
    let load = |at: usize| u64::from_le_bytes(padded[at..at + 8].try_into().unwrap_or_default());
    let key = |&Range { start, end }: &Range<usize>| {
        let (len, first) = (end - start, load(start));
        let whole = (first & ((1 << (8 * (len & 7))) - 1)) | ((len as u64) << 56);
        let mut hash = first.wrapping_mul(MULTIPLIER) ^ load(end.saturating_sub(8)) ^ len as u64;
        if len > 16 {
            let middle = (start + 8..end - 8).step_by(8);
            hash = middle.fold(hash, |hash, at| mix(hash).rotate_left(29) ^ load(at));
        }
        // Both are worked out, since a branch on the length of a word is hard to predict.
        select_unpredictable(len < 8, whole, hash | HASHED)
    };
    parts.iter().map(key).collect()
}
