use crate::{File, Result, Sample, Setup};

/// A file format whose records are ranges of bytes. The engine finds the files, keeps an index of
/// their records, shuffles, and reads the bytes. `Self` holds the parameters.
///
/// ```
/// use cedar_plugin::prelude::*;
///
/// #[derive(Params)]
/// struct Notes {}
///
/// /// Reads texts that each follow their length.
/// #[source(extensions = ["notes"])]
/// impl Source for Notes {
///     fn list(&self, file: &mut File) -> Result<()> {
///         let mut at = 0;
///         while at < file.size() {
///             let length = u32::from_le_bytes(file.array(at)?).into();
///             file.record(at + 4, length);
///             at += 4 + length;
///         }
///         Ok(())
///     }
///
///     fn read(&self, record: &Record) -> Result<Sample> {
///         Ok(Sample::default().with("text", String::from_utf8(record.data.to_vec())?))
///     }
/// }
///
/// // Under `cargo test`, a file is bytes in memory.
/// let mut file = File::in_memory("a.notes", b"\x02\0\0\0hi".to_vec());
/// Notes {}.list(&mut file).unwrap();
/// let sample = Notes {}.read(&file.records().next().unwrap()).unwrap();
/// assert_eq!(sample.get("text").unwrap().bytes(), b"hi");
/// ```
pub trait Source: Setup {
    /// Finds a file's records, and tells [`File::record`] of each. It runs once for each version of
    /// a file. An error refuses the file, and so the pipeline.
    fn list(&self, file: &mut File) -> Result<()>;

    /// Decodes one record. An error fails only its sample.
    fn read(&self, record: &Record) -> Result<Sample>;

    /// For a source with a `manifest`: the files that one lists, in order, as paths from its folder.
    fn files(&self, _manifest: &[u8]) -> Result<Vec<String>> {
        Err("the source names a manifest, so it must implement `files`".into())
    }
}

/// One record of a file.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// The bytes of its range.
    pub data: &'a [u8],
    /// What [`File::set_header`] was given for its file.
    pub header: &'a [u8],
    /// Its number in the file, from 0.
    pub row: u64,
}
