//! Splits a text at white space, and then splits the punctuation off both ends of each piece.
//! A token is a word, a punctuation character, or a run of full stops.

use crate::bits::{BLOCK, after, for_each_block, positions, within};
use std::ops::Range;
use unicode_general_category::get_general_category;

/// As Python's `str.isspace`.
pub fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\x1c'..='\x1f')
}

/// What the bytes of a block are. Those that are neither `word` nor `punctuation` are white space.
#[derive(Clone, Copy, Default)]
struct Block {
    word: u64,
    /// Unicode's punctuation, symbols and control characters, unless they are inside a word.
    punctuation: u64,
    letter: u64,
    dot: u64,
    /// The bytes of a character after its first.
    continuation: u64,
    /// The first byte of each token, and the one after its last.
    starts: u64,
    ends: u64,
}

#[derive(Default)]
pub struct Counts {
    pub tokens: usize,
    pub words: usize,
    pub word_chars: usize,
    pub words_with_letters: usize,
}

pub struct Tokens(Vec<Block>);

impl Tokens {
    pub fn of(text: &str) -> Self {
        let mut blocks = vec![Block::default(); text.len() / BLOCK + 1];
        for_each_block(text, |start, bytes| {
            // Until they are looked up, characters outside ASCII count as letters.
            let wide = within(bytes, 0x80, 0xff);
            let letter = wide | within(bytes, b'a', b'z') | within(bytes, b'A', b'Z');
            let word = letter | within(bytes, b'0', b'9');
            blocks[start / BLOCK] = Block {
                word,
                punctuation: !(word | within(bytes, b'\t', b'\r') | within(bytes, 0x1c, b' ')),
                letter,
                dot: within(bytes, b'.', b'.'),
                continuation: if wide == 0 {
                    0
                } else {
                    within(bytes, 0x80, 0xbf)
                },
                starts: wide,
                ends: 0,
            };
        });
        let mut tokens = Self(blocks);
        tokens.classify_wide(text);
        tokens.join_inner_punctuation();
        tokens.find_edges();
        tokens
    }

    /// Until the edges are found, `starts` holds the bytes outside ASCII.
    fn classify_wide(&mut self, text: &str) {
        for i in 0..self.0.len() {
            for at in positions(i * BLOCK, self.0[i].starts & !self.0[i].continuation) {
                let c = text[at..].chars().next().unwrap_or_default();
                let (word, punctuation) = match get_general_category(c).abbreviation().as_bytes() {
                    [b'L', _] => continue,
                    _ if is_space(c) => (false, false),
                    [b'P' | b'S', _] | b"Cc" => (false, true),
                    _ => (true, false),
                };
                self.set_no_letter(at..at + c.len_utf8(), word, punctuation);
            }
        }
    }

    fn join_inner_punctuation(&mut self) {
        let mut before = 0;
        for i in 0..self.0.len() {
            let Block {
                word, punctuation, ..
            } = self.0[i];
            for start in positions(i * BLOCK, punctuation & after(word, before)) {
                let mut end = start + 1;
                while (self.0[end / BLOCK].punctuation >> (end % BLOCK)) & 1 != 0 {
                    end += 1;
                }
                if (self.0[end / BLOCK].word >> (end % BLOCK)) & 1 != 0 {
                    self.set_no_letter(start..end, true, false);
                }
            }
            before = word;
        }
    }

    fn set_no_letter(&mut self, bytes: Range<usize>, word: bool, punctuation: bool) {
        for at in bytes {
            let (block, shift) = (&mut self.0[at / BLOCK], at % BLOCK);
            let others = !(1 << shift);
            block.letter &= others;
            block.dot &= others;
            block.word = (block.word & others) | (u64::from(word) << shift);
            block.punctuation = (block.punctuation & others) | (u64::from(punctuation) << shift);
        }
    }

    fn find_edges(&mut self) {
        let mut before = Block::default();
        for block in &mut self.0 {
            let goes_on = (block.word & after(block.word, before.word))
                | (block.dot & after(block.dot, before.dot))
                | block.continuation;
            let filled = block.word | block.punctuation;
            block.starts = filled & !goes_on;
            block.ends = after(filled, before.word | before.punctuation) & !goes_on;
            before = *block;
        }
    }

    pub fn counts(&self) -> Counts {
        let (mut counts, mut carry) = (Counts::default(), false);
        let ones = |mask: u64| mask.count_ones() as usize;
        for block in &self.0 {
            let word_starts = block.starts & block.word;
            // A carry from a word's start runs over the bytes that are no letters, and stops at the first that is.
            let (sum, first) = (block.word & !block.letter).overflowing_add(word_starts);
            let (sum, second) = sum.overflowing_add(carry.into());
            carry = first | second;
            counts.tokens += ones(block.starts);
            counts.words += ones(word_starts);
            counts.word_chars += ones(block.word & !block.continuation);
            counts.words_with_letters += ones(sum & block.letter);
        }
        counts
    }

    /// The tokens' bytes, for a search that may end early.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        let all = |edge: fn(&Block) -> u64| {
            let blocks = self.0.iter().enumerate();
            blocks.flat_map(move |(i, block)| positions(i * BLOCK, edge(block)))
        };
        all(|b| b.starts)
            .zip(all(|b| b.ends))
            .map(|(start, end)| start..end)
    }

    /// The same, all at once.
    #[inline(never)]
    pub fn all_ranges(&self) -> Vec<Range<usize>> {
        let mut ranges = vec![0..0; self.counts().tokens];
        let (mut started, mut ended) = (0, 0);
        for (i, block) in self.0.iter().enumerate() {
            for at in positions(i * BLOCK, block.starts) {
                ranges[started].start = at;
                started += 1;
            }
            for at in positions(i * BLOCK, block.ends) {
                ranges[ended].end = at;
                ended += 1;
            }
        }
        ranges
    }
}
