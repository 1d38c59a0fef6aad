use crate::Result;
use std::io::{self, Read, Seek, SeekFrom};

/// The file whose records a [`Source`](crate::Source) is listing, decompressed if its name says so.
/// It is also [`Read`] and [`Seek`]. Reads that go forwards are cheap, however small.
pub struct File {
    name: String,
    position: u64,
    pub(crate) header: Vec<u8>,
    content: Content,
}

impl File {
    pub(crate) fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            position: 0,
            header: Vec::new(),
            content: Content::default(),
        }
    }

    /// Its path from the source's folder.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its size in bytes. To learn that of a compressed file, the engine decompresses it all.
    pub fn size(&self) -> u64 {
        self.content.size()
    }

    /// Reads `length` bytes, which must be there.
    pub fn bytes(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        // A length from a damaged file must not use up the memory, so a large one is checked first.
        if length > 1 << 20 {
            self.fill(offset.saturating_add(length as u64 - 1), &mut [0])?;
        }
        let mut bytes = vec![0; length];
        self.fill(offset, &mut bytes)?;
        Ok(bytes)
    }

    /// [`File::bytes`] as an array, as in `u32::from_le_bytes(file.array(offset)?)`.
    pub fn array<const N: usize>(&self, offset: u64) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(offset, &mut bytes)?;
        Ok(bytes)
    }

    /// Adds a record, which neither starts nor ends before the last one. The list is not kept in
    /// the plugin's memory. A range outside the file ends the listing with an error.
    pub fn record(&mut self, offset: u64, length: u64) {
        self.content.add(offset, length);
    }

    /// Keeps up to 64 KiB, such as the columns' names, to come with each of this file's records.
    pub fn set_header(&mut self, header: impl Into<Vec<u8>>) {
        self.header = header.into();
    }

    fn fill(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        if self.content.read(offset, into) == into.len() {
            return Ok(());
        }
        let end = offset.saturating_add(into.len() as u64);
        Err(format!("it ends before byte {end}, so it is cut short or of another format").into())
    }
}

impl Read for File {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(self.position, into);
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for File {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => self.size().checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

#[cfg(target_family = "wasm")]
#[link(wasm_import_module = "cedar_v1")]
unsafe extern "C" {
    safe fn file_size(size: &mut u64);
    fn file_read(range: &[u64; 2], into: *mut u8) -> usize;
    safe fn file_record(range: &[u64; 2]);
}

#[cfg(target_family = "wasm")]
#[derive(Default)]
struct Content {}

#[cfg(target_family = "wasm")]
impl Content {
    fn size(&self) -> u64 {
        let mut size = 0;
        file_size(&mut size);
        size
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> usize {
        // SAFETY: the host writes no more than the range's length.
        unsafe { file_read(&[offset, into.len() as u64], into.as_mut_ptr()) }
    }

    fn add(&mut self, offset: u64, length: u64) {
        file_record(&[offset, length]);
    }
}

#[cfg(not(target_family = "wasm"))]
#[derive(Default)]
struct Content {
    bytes: Vec<u8>,
    ranges: Vec<(usize, usize)>,
}

#[cfg(not(target_family = "wasm"))]
impl Content {
    fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> usize {
        let mut rest = self.bytes.get(offset as usize..).unwrap_or_default();
        rest.read(into).expect("reading a slice cannot fail")
    }

    fn add(&mut self, offset: u64, length: u64) {
        self.ranges.push((offset as usize, length as usize));
    }
}

/// These are for `cargo test`, and do not exist in Wasm.
#[cfg(not(target_family = "wasm"))]
impl File {
    /// Makes a file of some bytes.
    pub fn in_memory(name: &str, bytes: Vec<u8>) -> Self {
        let mut file = Self::new(name);
        file.content.bytes = bytes;
        file
    }

    /// The records that have been listed. It panics at one that lies outside the file.
    pub fn records(&self) -> impl Iterator<Item = crate::Record<'_>> {
        let ranges = self.content.ranges.iter().zip(0..);
        ranges.map(|(&(offset, length), row)| crate::Record {
            data: &self.content.bytes[offset..][..length],
            header: &self.header,
            row,
        })
    }
}
