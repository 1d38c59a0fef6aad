//! Writes the table of a frame, as docs/reference/frame.md defines it.

use crate::Value;

const HEADER: [u8; 16] = *b"CDRF\x01\0\0\0\0\0\0\0\0\0\0\0";
const COUNT_AT: usize = 8;
const SIZE_AT: usize = 12;

/// Writes tables, one after another, into the same memory.
#[derive(Default)]
pub struct Writer {
    table: Vec<u8>,
    field_count_at: usize,
}

impl Writer {
    pub fn start(&mut self) {
        self.table.clear();
        self.table.extend_from_slice(&HEADER);
    }

    pub fn sample(&mut self, key: &[u8], seed: u64, origin: u32) {
        self.increment(COUNT_AT);
        self.put(seed.to_le_bytes());
        self.put(origin.to_le_bytes());
        self.field_count_at = self.table.len();
        self.put([0; 4]);
        self.text(key);
    }

    /// Adds a field to the last sample. `place` gives the offset of each payload that is not empty.
    pub fn field(&mut self, name: &[u8], value: &Value, place: &mut impl FnMut(&[u8]) -> u64) {
        self.increment(self.field_count_at);
        self.text(name);
        self.value(value, place);
    }

    pub fn finish(&mut self) -> &[u8] {
        let size = self.table.len() as u32;
        *self.word(SIZE_AT) = size.to_le_bytes();
        &self.table
    }

    fn value(&mut self, value: &Value, place: &mut impl FnMut(&[u8]) -> u64) {
        let (offset, length) = match value.bytes() {
            [] => (0, value.items.len()),
            bytes => (place(bytes), bytes.len()),
        };
        self.put([value.kind as u8, value.dtype, value.role as u8, value.rank]);
        self.put(offset.to_le_bytes());
        self.put((length as u64).to_le_bytes());
        for &dim in value.shape() {
            self.put((dim as u32).to_le_bytes());
        }
        for item in &value.items {
            self.value(item, place);
        }
    }

    fn text(&mut self, text: &[u8]) {
        self.put((text.len() as u32).to_le_bytes());
        self.table.extend_from_slice(text);
    }

    #[inline(always)]
    fn put<const N: usize>(&mut self, bytes: [u8; N]) {
        self.table.extend_from_slice(&bytes);
    }

    fn increment(&mut self, at: usize) {
        let word = self.word(at);
        *word = (u32::from_le_bytes(*word) + 1).to_le_bytes();
    }

    fn word(&mut self, at: usize) -> &mut [u8; 4] {
        self.table[at..]
            .first_chunk_mut()
            .expect("the table was started")
    }
}
