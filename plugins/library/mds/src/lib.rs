//! A shard is a count, that many offsets and one more, its settings as JSON, and then the samples.
//! A sample is the sizes of its columns that have no fixed one, and then the columns.

mod encoding;
mod json;

use cedar_plugin::prelude::*;
use encoding::Encoding;
use serde_json::{Value as Json, json, value::RawValue};
use std::cell::RefCell;
use std::collections::BTreeMap;

#[derive(Params)]
struct Options {
    /// Read only these columns. The default is all.
    columns: Option<Vec<String>>,
}

struct Shards {
    options: Options,
    /// The last header and its columns. Shards of one data set nearly always have the same.
    last: RefCell<(Vec<u8>, Vec<Column>)>,
}

struct Column {
    name: String,
    size: Option<usize>,
    /// There is none if the column is not wanted.
    encoding: Option<Encoding>,
}

impl Setup for Shards {
    type Params = Options;

    fn setup(options: Options) -> Result<Self> {
        let last = RefCell::default();
        Ok(Self { options, last })
    }
}

/// Reads MosaicML's MDS shards, raw or compressed, in the order of their `index.json`. Each column
/// is a field. JPEG and PNG columns are bytes, for `image.decode`.
#[source(extensions = ["mds"], manifest = "index.json")]
impl Source for Shards {
    fn files(&self, index: &[u8]) -> Result<Vec<String>> {
        // An index may list 100,000 shards, so only one at a time becomes a tree.
        let damaged = |e| format!("it is damaged, or is not the index of MDS shards: {e}");
        let index: BTreeMap<String, &RawValue> = serde_json::from_slice(index).map_err(damaged)?;
        let shards = index.get("shards").ok_or("it has no `shards`")?;
        let shards: Vec<&RawValue> = serde_json::from_str(shards.get()).map_err(damaged)?;
        let name = |shard: &RawValue| {
            let shard: Json = serde_json::from_str(shard.get())?;
            check_format(&shard)?;
            let name = shard["raw_data"]["basename"].as_str();
            Ok(name.ok_or("a shard has no name")?.into())
        };
        shards.into_iter().map(name).collect()
    }

    fn list(&self, file: &mut File) -> Result<()> {
        const NOT_MDS: &str = "it is damaged, or is not an MDS shard";
        const LONGEST_SETTINGS: u64 = 16 << 20;
        const PIECE: u64 = 1 << 16;
        let word = |file: &File, n: u64| file.array(4 * n).map(|w| u32::from_le_bytes(w).into());
        let (count, first): (u64, u64) = (word(file, 0)?, word(file, 1)?);
        let table_end = 4 * (count + 2);
        let length = first.checked_sub(table_end);
        let length = length.filter(|&n| n < LONGEST_SETTINGS).ok_or(NOT_MDS)?;
        let settings: Json = serde_json::from_slice(&file.bytes(table_end, length as usize)?)
            .map_err(|e| format!("{NOT_MDS}: {e}"))?;
        check_format(&settings)?;
        let header = ["column_names", "column_encodings", "column_sizes"].map(|key| &settings[key]);
        let header = serde_json::to_vec(&json!(header))?;
        self.columns(&header)?;
        file.set_header(header);

        let mut start = first;
        for at in (8..table_end).step_by(PIECE as usize) {
            for end in file
                .bytes(at, PIECE.min(table_end - at) as usize)?
                .chunks(4)
            {
                let end = u64::from(u32::from_le_bytes(end.try_into()?));
                file.record(start, end.checked_sub(start).ok_or(NOT_MDS)?);
                start = end;
            }
        }
        Ok(())
    }

    fn read(&self, record: &Record) -> Result<Sample> {
        let (header, columns) = &mut *self.last.borrow_mut();
        if header != record.header {
            (*header, *columns) = (record.header.into(), self.columns(record.header)?);
        }
        let mut rest = record.data;
        let varying = columns.iter().filter(|c| c.size.is_none()).count();
        let mut sizes = take(&mut rest, 4 * varying)?;
        let mut sample = Sample::default();
        for column in columns {
            let size = column.size.map_or_else(|| take_u32(&mut sizes), Ok)?;
            let bytes = take(&mut rest, size)?;
            if let Some(encoding) = &column.encoding {
                let value = encoding.decode(bytes);
                let name = &column.name;
                sample.set(name, value.map_err(|e| format!("column {name:?}: {e}"))?);
            }
        }
        match rest.len() {
            0 => Ok(sample),
            extra => Err(format!("it is damaged: {extra} bytes follow its last column").into()),
        }
    }
}

impl Shards {
    fn columns(&self, header: &[u8]) -> Result<Vec<Column>> {
        let (names, encodings, sizes): (Vec<String>, Vec<String>, Vec<Option<usize>>) =
            serde_json::from_slice(header).map_err(|e| format!("its columns are damaged: {e}"))?;
        if names.len() != encodings.len() || names.len() != sizes.len() {
            return Err("its columns are damaged: their lists differ in length".into());
        }
        let chosen = self.options.columns.as_ref().unwrap_or(&names);
        if let Some(name) = chosen.iter().find(|name| !names.contains(name)) {
            return Err(format!("it has no column {name:?}, only {}", names.join(", ")).into());
        }
        let column = |((name, encoding), size): ((&String, String), Option<usize>)| {
            let encoding = chosen.contains(name).then(|| Encoding::named(&encoding));
            let encoding = encoding.transpose().map_err(|e| {
                format!("column {name:?} {e}; leave it out by listing the others in `columns`")
            })?;
            let name = name.clone();
            Ok(Column {
                name,
                size,
                encoding,
            })
        };
        names.iter().zip(encodings).zip(sizes).map(column).collect()
    }
}

fn check_format(shard: &Json) -> Result<()> {
    let (format, version) = (&shard["format"], &shard["version"]);
    if format == "mds" && version == 2 {
        return Ok(());
    }
    Err(format!("it has the format {format} in version {version}, not \"mds\" in version 2").into())
}

fn take<'a>(rest: &mut &'a [u8], size: usize) -> Result<&'a [u8]> {
    let short = "it is damaged: it is shorter than its sizes say";
    let (taken, after) = rest.split_at_checked(size).ok_or(short)?;
    *rest = after;
    Ok(taken)
}

fn take_u32(rest: &mut &[u8]) -> Result<usize> {
    Ok(u32::from_le_bytes(take(rest, 4)?.try_into()?) as usize)
}
