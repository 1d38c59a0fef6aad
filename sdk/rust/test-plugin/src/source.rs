use cedar_plugin::prelude::*;
use std::hint::black_box;
use std::io::{BufRead, BufReader, Seek, SeekFrom};

#[derive(Params)]
struct FaultyLines {
    /// What goes wrong in the listing. A line's own text says what goes wrong in reading it.
    #[param(default = "")]
    fault: String,
}

/// Reads the lines of a file, whose last two bytes are its header.
#[source(extensions = ["txt"])]
impl Source for FaultyLines {
    fn list(&self, file: &mut File) -> Result<()> {
        match &*self.fault {
            "past the end" => file.record(1, 1 << 20),
            "overflow" => file.record(u64::MAX, 2),
            "backwards" => [4, 0].into_iter().for_each(|at| file.record(at, 1)),
            "endless" => (0..1 << 40).for_each(|_: u64| file.record(0, 0)),
            "runaway" => (0..1 << 40).for_each(|n: u64| file.record(n << 10, 1)),
            "rereads" => while file.array::<1>(0).is_ok() {},
            "reads on" => (0..1 << 40).for_each(|at| drop(file.array::<1>(at))),
            "spins" => while black_box(true) {},
            "traps" => panic!("on purpose"),
            "header" => file.set_header(vec![0; 1 << 20]),
            _ => return list_lines(file),
        }
        Ok(())
    }

    fn read(&self, record: &Record) -> Result<Sample> {
        match record.data {
            b"spin" => while black_box(true) {},
            b"trap" => panic!("on purpose"),
            b"refuse" => return Err("refused".into()),
            _ => {}
        }
        let text = String::from_utf8([record.data, record.header].concat())?;
        Ok(Sample::default()
            .with("text", text)
            .with("key", record.row as i64))
    }
}

fn list_lines(file: &mut File) -> Result<()> {
    let end = file.seek(SeekFrom::End(-2))?;
    file.set_header(file.bytes(end, 2)?);
    let mut at = 0;
    while at < end {
        file.seek(SeekFrom::Start(at))?;
        let length = BufReader::new(&mut *file).skip_until(b'\n')? as u64;
        file.record(at, length - 1);
        at += length;
    }
    Ok(())
}
