use crate::duplicates::{Duplicates, keys};
use crate::ngrams::Ngrams;
use crate::tokens::is_space;
use crate::{first_true, share};
use cedar_plugin::prelude::*;
use memchr::memchr_iter;

#[derive(Params)]
pub struct Repetition {
    /// The greatest share of paragraphs that repeat an earlier one.
    #[param(default = 0.3, min = 0, max = 1)]
    max_duplicate_paragraphs: f64,
    /// The greatest share of characters in such paragraphs.
    #[param(default = 0.2, min = 0, max = 1)]
    max_duplicate_paragraph_chars: f64,
    /// The greatest share of lines that repeat an earlier one.
    #[param(default = 0.3, min = 0, max = 1)]
    max_duplicate_lines: f64,
    /// The greatest share of characters in such lines.
    #[param(default = 0.2, min = 0, max = 1)]
    max_duplicate_line_chars: f64,
    /// The greatest share of characters in the most frequent run of 2 tokens, of 3, and so on.
    #[param(default = [0.2, 0.18, 0.16], min = 0)]
    max_top_ngram_chars: Vec<f64>,
    /// The greatest share of characters in runs that repeat an earlier one, of 5 tokens, of 6, and so on.
    #[param(default = [0.15, 0.14, 0.13, 0.12, 0.11, 0.1], min = 0, max = 1)]
    max_duplicate_ngram_chars: Vec<f64>,
}

const FIRST_TOP: usize = 2;
const FIRST_DUPLICATE: usize = 5;

impl Repetition {
    /// Names the first parameter whose bound the text breaks.
    pub fn first_broken(&self, text: &str) -> Option<&'static str> {
        let chars = text.chars().count();
        let (paragraphs, paragraph_chars) = repeated_parts(text.trim_matches(is_space), 2);
        let (lines, line_chars) = repeated_parts(text, 1);
        #[rustfmt::skip]
        let rules = [
            (text.is_empty(), "empty"),
            (paragraphs > self.max_duplicate_paragraphs, "max_duplicate_paragraphs"),
            (share(paragraph_chars, chars) > self.max_duplicate_paragraph_chars, "max_duplicate_paragraph_chars"),
            (lines > self.max_duplicate_lines, "max_duplicate_lines"),
            (share(line_chars, chars) > self.max_duplicate_line_chars, "max_duplicate_line_chars"),
        ];
        first_true(rules).or_else(|| self.first_broken_by_ngrams(text, chars))
    }

    fn first_broken_by_ngrams(&self, text: &str, chars: usize) -> Option<&'static str> {
        let (top, duplicate) = (&self.max_top_ngram_chars, &self.max_duplicate_ngram_chars);
        let mut ngrams = Ngrams::of_pairs(text);
        for n in FIRST_TOP..(FIRST_TOP + top.len()).max(FIRST_DUPLICATE + duplicate.len()) {
            if n > FIRST_TOP {
                ngrams.lengthen();
            }
            let bound = top.get(n - FIRST_TOP);
            if bound.is_some_and(|&most| share(ngrams.top_chars(), chars) > most) {
                return Some("max_top_ngram_chars");
            }
            let bound = n
                .checked_sub(FIRST_DUPLICATE)
                .and_then(|i| duplicate.get(i));
            if bound.is_some_and(|&most| share(ngrams.duplicate_chars(), chars) > most) {
                return Some("max_duplicate_ngram_chars");
            }
        }
        None
    }
}

/// Splits a text at each run of `least` or more newlines. Returns the share of parts that repeat an
/// earlier one, and their characters.
fn repeated_parts(text: &str, least: usize) -> (f64, usize) {
    let (mut parts, mut start) = (Vec::new(), 0);
    for end in memchr_iter(b'\n', text.as_bytes()) {
        if end < start {
            continue;
        }
        let newlines = text.as_bytes()[end..]
            .iter()
            .take_while(|&&b| b == b'\n')
            .count();
        if newlines >= least {
            parts.push(start..end);
            start = end + newlines;
        }
    }
    parts.push(start..text.len());
    let part = |i: usize| &text[parts[i].clone()];
    let mut found = Duplicates::default();
    found.find(&keys(text, &parts), |a, b| part(a) == part(b));
    let (mut repeats, mut chars) = (0, 0);
    for (i, &first) in found.firsts.iter().enumerate() {
        if first as usize != i {
            repeats += 1;
            chars += part(i).chars().count();
        }
    }
    (share(repeats, parts.len()), chars)
}
