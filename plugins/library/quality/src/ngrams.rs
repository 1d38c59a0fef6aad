use crate::duplicates::{Duplicates, HASHED, keys, mix};
use crate::tokens::Tokens;
use std::ops::Range;

/// The runs of n tokens that may occur more than once. A run can only if the two shorter ones inside
/// it do, so there are fewer for each n.
pub struct Ngrams<'a> {
    n: usize,
    text: &'a str,
    tokens: Vec<Range<usize>>,
    /// The first token of each run, in rising order.
    starts: Vec<usize>,
    keys: Vec<u64>,
    found: Duplicates,
}

impl<'a> Ngrams<'a> {
    pub fn of_pairs(text: &'a str) -> Self {
        let tokens = Tokens::of(text).all_ranges();
        let singles = keys(text, &tokens);
        let pair = |keys: &[u64]| mix(mix(keys[0]).rotate_left(32) ^ keys[1]);
        let mut keys: Vec<_> = singles.windows(2).map(pair).collect();
        let starts = keep_likely_repeats(&mut keys);
        let token = |i: usize| &text[tokens[i].clone()];
        let same = |a: usize, b: usize| {
            singles[a] == singles[b] && (singles[a] & HASHED == 0 || token(a) == token(b))
        };
        let mut found = Duplicates::default();
        found.find(&keys, |a, b| {
            same(starts[a], starts[b]) && same(starts[a] + 1, starts[b] + 1)
        });
        Self {
            n: 2,
            text,
            tokens,
            starts,
            keys,
            found,
        }
    }

    #[inline(never)]
    pub fn lengthen(&mut self) {
        let (starts, keys, found) = (&mut self.starts[..], &mut self.keys[..], &self.found);
        let mut kept = 0;
        for i in 1..starts.len() {
            let start = starts[i - 1];
            // A branch here would be hard to predict.
            let keep = (starts[i] == start + 1) & (found.count(i - 1) > 1) & (found.count(i) > 1);
            keys[kept] = (u64::from(found.firsts[i - 1]) << 32) | u64::from(found.firsts[i]);
            starts[kept] = start;
            kept += usize::from(keep);
        }
        self.starts.truncate(kept);
        self.found.find(&self.keys[..kept], |_, _| true);
        self.n += 1;
    }

    fn chars(&self, start: usize) -> usize {
        let bytes = |token: &Range<usize>| &self.text.as_bytes()[token.clone()];
        let run = self.tokens[start..start + self.n].iter().flat_map(bytes);
        run.filter(|&&byte| byte & 0xc0 != 0x80).count()
    }

    /// The characters of all copies of the earliest most frequent run, with a space between tokens.
    #[inline(never)]
    pub fn top_chars(&self) -> usize {
        if self.tokens.len() < self.n {
            return 0;
        }
        let (mut start, mut most) = (0, 1);
        for (&other, &count) in self.starts.iter().zip(&self.found.counts) {
            if count > most {
                (start, most) = (other, count);
            }
        }
        (self.chars(start) + self.n - 1) * most as usize
    }

    /// The characters of the runs that repeat an earlier one. The search goes on after each of them.
    #[inline(never)]
    pub fn duplicate_chars(&self) -> usize {
        let mut seen = vec![false; self.starts.len()];
        let (mut chars, mut next) = (0, 0);
        for (&start, &first) in self.starts.iter().zip(&self.found.firsts) {
            if start >= next && std::mem::replace(&mut seen[first as usize], true) {
                chars += self.chars(start);
                next = start + self.n;
            }
        }
        chars
    }
}

/// Keeps the hashes whose high bits another one shares, and returns their indexes. Most pairs of
/// tokens occur once, and this drops them far faster than a hash table would.
#[inline(never)]
fn keep_likely_repeats(hashes: &mut Vec<u64>) -> Vec<usize> {
    let size = (16 * hashes.len()).next_power_of_two().max(2);
    let bucket = |hash: u64| (hash >> (64 - size.trailing_zeros())) as usize;
    // A bucket is 1 after one hash, and 3 after more.
    let mut buckets = vec![0_u8; size];
    for &hash in hashes.iter() {
        let seen = &mut buckets[bucket(hash)];
        *seen = ((*seen << 1) | 1) & 3;
    }
    let (mut indexes, mut kept) = (vec![0; hashes.len()], 0);
    for i in 0..hashes.len() {
        let hash = hashes[i];
        (indexes[kept], hashes[kept]) = (i, hash);
        kept += usize::from(buckets[bucket(hash)] >> 1);
    }
    hashes.truncate(kept);
    indexes.truncate(kept);
    indexes
}
