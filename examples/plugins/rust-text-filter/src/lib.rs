#![forbid(unsafe_code)]

use cedar_plugin::prelude::*;
use std::collections::HashSet;
use unicode_segmentation::UnicodeSegmentation;

#[derive(Params)]
struct Length {
    /// The fewest words that a text may have.
    #[param(default = 3)]
    min_words: usize,
    /// The most words that a text may have.
    max_words: Option<usize>,
}

/// Keeps texts whose number of words, by Unicode's rules, is within bounds.
#[transform]
fn word_count(text: &str, p: &Length) -> bool {
    (p.min_words..=p.max_words.unwrap_or(usize::MAX)).contains(&text.unicode_words().count())
}

struct Blocklist(HashSet<String>);

impl Setup for Blocklist {
    type Params = ();

    fn setup((): ()) -> Result<Self> {
        let words = String::from_utf8(asset("blocklist")?)?;
        Ok(Self(words.unicode_words().map(str::to_lowercase).collect()))
    }
}

/// Drops texts that have a word of the asset `blocklist`, in any case.
#[transform]
fn blocklist(text: &str, blocked: &Blocklist) -> bool {
    !text
        .unicode_words()
        .any(|word| blocked.0.contains(&word.to_lowercase()))
}

/// Makes a sample of each sentence.
#[transform]
fn sentences(text: &str) -> Vec<String> {
    text.unicode_sentences()
        .map(|sentence| sentence.trim().to_string())
        .collect()
}
