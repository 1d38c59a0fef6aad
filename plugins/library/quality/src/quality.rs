use crate::bits::{for_each_block, positions, within};
use crate::tokens::{Counts, Tokens, is_space};
use crate::{first_true, share};
use cedar_plugin::prelude::*;
use memchr::{memchr_iter, memchr2_iter};

#[derive(Params)]
pub struct Quality {
    /// The fewest words.
    #[param(default = 50)]
    min_words: usize,
    /// The most words.
    #[param(default = 100_000)]
    max_words: usize,
    /// The least mean length of a word, in characters.
    #[param(default = 3, min = 0)]
    min_mean_word_length: f64,
    /// The greatest mean length of a word.
    #[param(default = 10, min = 0)]
    max_mean_word_length: f64,
    /// The most hash signs for each token.
    #[param(default = 0.1, min = 0)]
    max_hash_ratio: f64,
    /// The most ellipses for each token.
    #[param(default = 0.1, min = 0)]
    max_ellipsis_ratio: f64,
    /// The greatest share of lines that start with a bullet or a hyphen.
    #[param(default = 0.9, min = 0, max = 1)]
    max_bullet_lines: f64,
    /// The greatest share of lines that end with an ellipsis.
    #[param(default = 0.3, min = 0, max = 1)]
    max_ellipsis_lines: f64,
    /// The least share of tokens that have a letter.
    #[param(default = 0.8, min = 0, max = 1)]
    min_alphabetic_tokens: f64,
    /// The fewest different stop words.
    #[param(default = 2)]
    min_stop_words: usize,
    /// Common words of the texts' language. Their case must match.
    #[param(default = ["the", "be", "to", "of", "and", "that", "have", "with"])]
    stop_words: Vec<String>,
}

impl Quality {
    /// Names the first parameter whose bound the text breaks.
    pub fn first_broken(&self, text: &str) -> Option<&'static str> {
        let split = Tokens::of(text);
        let Counts {
            tokens,
            words,
            word_chars,
            words_with_letters,
        } = split.counts();
        let mean_length = share(word_chars, words);
        let hashes = memchr_iter(b'#', text.as_bytes()).count();
        let ellipses = ellipses(text);
        let (mut lines, mut bullets, mut trailing) = (0, 0, 0);
        for_each_line(text, |line| {
            let line = line.trim_matches(is_space);
            lines += 1;
            bullets += usize::from(line.starts_with(['•', '-']));
            trailing += usize::from(line.ends_with("...") || line.ends_with('…'));
        });
        #[rustfmt::skip]
        let rules = [
            (words < self.min_words, "min_words"),
            (words > self.max_words, "max_words"),
            (mean_length < self.min_mean_word_length, "min_mean_word_length"),
            (mean_length > self.max_mean_word_length, "max_mean_word_length"),
            (share(hashes, tokens) > self.max_hash_ratio, "max_hash_ratio"),
            (share(ellipses, tokens) > self.max_ellipsis_ratio, "max_ellipsis_ratio"),
            (share(bullets, lines) > self.max_bullet_lines, "max_bullet_lines"),
            (share(trailing, lines) > self.max_ellipsis_lines, "max_ellipsis_lines"),
            (share(words_with_letters, tokens) < self.min_alphabetic_tokens, "min_alphabetic_tokens"),
            (!self.has_stop_words(text, &split), "min_stop_words"),
        ];
        first_true(rules)
    }

    fn has_stop_words(&self, text: &str, tokens: &Tokens) -> bool {
        let (mut found, mut ranges) = (Vec::new(), tokens.ranges());
        while found.len() < self.min_stop_words {
            let Some(token) = ranges.next().map(|range| &text[range]) else {
                return false;
            };
            if self.stop_words.iter().any(|word| word == token) && !found.contains(&token) {
                found.push(token);
            }
        }
        true
    }
}

#[inline(never)]
fn ellipses(text: &str) -> usize {
    let (bytes, mut count, mut next) = (text.as_bytes(), 0, 0);
    for at in memchr2_iter(b'.', "…".as_bytes()[0], bytes) {
        if at >= next
            && (bytes[at..].starts_with(b"...") || bytes[at..].starts_with("…".as_bytes()))
        {
            (count, next) = (count + 1, at + 3);
        }
    }
    count
}

/// Visits the lines that Python's `str.splitlines` gives.
#[inline(never)]
fn for_each_line(text: &str, mut visit: impl FnMut(&str)) {
    let bytes = text.as_bytes();
    let mut start = 0;
    for_each_block(text, |offset, block| {
        let last_bytes = within(block, b'\n', 0x1e) | within(block, 0x85, 0xa9);
        for last in positions(offset, last_bytes) {
            let size = match bytes[..=last] {
                [.., b'\r'] if bytes.get(last + 1) == Some(&b'\n') => continue,
                [.., b'\n'..=b'\r' | 0x1c..=0x1e] => 1,
                [.., 0xc2, 0x85] => 2,
                [.., 0xe2, 0x80, 0xa8 | 0xa9] => 3,
                _ => continue,
            };
            visit(&text[start..last + 1 - size]);
            start = last + 1;
        }
    });
    if start < text.len() {
        visit(&text[start..]);
    }
}
