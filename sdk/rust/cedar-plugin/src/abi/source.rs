use super::{Call, Spec, register};
use crate::{File, List, Params, Record, Result, Sample, Source};

/// Adds a source. Each `#[source]` calls it when the instance starts.
pub fn register_source<S: Source>(mut spec: Spec) {
    (spec.kind, spec.opaque) = ("source", true);
    S::Params::describe(&mut spec);
    register(spec, |params| {
        let source = S::setup(S::Params::read(params)?)?;
        Ok(Box::new(move |call: &mut Call| {
            let reply = answer(&source, &mut call.sample)?;
            call.emit_sample(reply);
            Ok(())
        }))
    });
}

/// A request's fields say what it asks for.
fn answer(source: &impl Source, request: &mut Sample) -> Result<Sample> {
    if let [(_, data), (_, header), (_, row)] = &request.fields[..] {
        return source.read(&Record {
            data: data.bytes(),
            header: header.bytes(),
            row: u64::from_le_bytes(row.bytes().try_into()?),
        });
    }
    if let Some(manifest) = request.get("manifest") {
        let files = List::from(source.files(manifest.bytes())?);
        return Ok(Sample::default().with("files", files));
    }
    let mut file = File::new(&request.take::<String>("file")?);
    source.list(&mut file)?;
    Ok(Sample::default().with("header", file.header))
}
