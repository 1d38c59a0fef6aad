use cedar_plugin::abi::{Reader, Writer};
use cedar_plugin::{BFloat16, Rng, Sample, Value};
use serde_json::Value as Json;

fn vectors(name: &str) -> Vec<Json> {
    let all: Json = serde_json::from_str(include_str!("../../../testdata/vectors.json")).unwrap();
    assert!(!list(&all[name]).is_empty());
    list(&all[name]).to_vec()
}

fn list(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

fn number(json: &Json) -> u64 {
    json.as_str().unwrap().parse().unwrap()
}

fn hex(json: &Json) -> Vec<u8> {
    let text = json.as_str().unwrap_or_default();
    let byte = |i| u8::from_str_radix(&text[i..i + 2], 16).unwrap();
    (0..text.len()).step_by(2).map(byte).collect()
}

#[test]
fn random_stream() {
    for case in vectors("random") {
        let start = Rng::new(number(&case["seed"]), number(&case["salt"]));
        let (mut bits, mut floats, mut integers) = (start.clone(), start.clone(), start);
        for want in list(&case["next"]) {
            assert_eq!(bits.next_u64(), number(want));
        }
        for want in list(&case["float"]) {
            assert_eq!(floats.float(), *want);
        }
        for (n, want) in list(&case["below_of"]).iter().zip(list(&case["below"])) {
            assert_eq!(integers.below(n.as_u64().unwrap() as usize), *want);
        }
    }
}

fn decode(frame: &[u8]) -> Option<Vec<(Sample, u64, u32)>> {
    let mut memory = frame.to_vec();
    // SAFETY: the samples are cloned before the memory is dropped.
    let mut reader =
        unsafe { Reader::new(memory.as_mut_ptr().expose_provenance(), frame.len(), 0) }?;
    let count = reader.samples;
    let next = |_| {
        let mut sample = Sample::default();
        let (seed, origin) = reader.next_into(&mut sample)?;
        Some((sample.clone(), seed, origin))
    };
    (0..count).map(next).collect()
}

fn encode(samples: &[(Sample, u64, u32)]) -> Vec<u8> {
    let table = |mut place: &mut dyn FnMut(&[u8]) -> u64| {
        let mut writer = Writer::default();
        writer.start();
        for (sample, seed, origin) in samples {
            writer.sample(sample.key().as_bytes(), *seed, *origin);
            for (name, value) in sample.fields() {
                writer.field(name.as_bytes(), value, &mut place);
            }
        }
        writer.finish().to_vec()
    };
    let mut frame = table(&mut |_| 0);
    let placed = table(&mut |payload| {
        let offset = frame
            .len()
            .next_multiple_of(if payload.len() < 256 { 8 } else { 64 });
        frame.resize(offset, 0);
        frame.extend(payload);
        offset as u64
    });
    frame[..placed.len()].copy_from_slice(&placed);
    frame
}

fn assert_value(got: &Value, want: &Json) {
    let shape: Vec<_> = list(&want["shape"])
        .iter()
        .map(|dim| dim.as_u64().unwrap())
        .collect();
    match want["dtype"].as_str() {
        Some(dtype) => assert_eq!(format!("{got:?}"), format!("{dtype}{shape:?}")),
        None => assert_eq!(format!("{got:?}"), want["kind"]),
    }
    assert_eq!(got.bytes(), hex(&want["data"]));
    if want["kind"] == "struct" {
        let pairs = list(&want["items"]).chunks(2);
        assert_eq!(got.members().count(), pairs.len());
        for ((name, got), pair) in got.members().zip(pairs) {
            assert_eq!(name.as_bytes(), hex(&pair[0]["data"]));
            assert_value(got, &pair[1]);
        }
        return;
    }
    assert_eq!(got.items().len(), list(&want["items"]).len());
    for (got, want) in got.items().iter().zip(list(&want["items"])) {
        assert_value(got, want);
    }
}

#[test]
fn frames() {
    for case in vectors("frames") {
        let frame = hex(&case["frame"]);
        let samples = decode(&frame).unwrap();
        for ((sample, seed, origin), want) in samples.iter().zip(list(&case["samples"])) {
            assert_eq!(*sample.key(), want["key"]);
            assert_eq!(*seed, number(&want["seed"]));
            assert_eq!(*origin, want["origin"]);
            for field in list(&want["fields"]) {
                assert_value(
                    sample.get(field["name"].as_str().unwrap()).unwrap(),
                    &field["value"],
                );
            }
        }
        assert_eq!(encode(&samples), frame, "{}", case["name"]);
    }
}

#[test]
fn bad_frames() {
    for case in vectors("bad_frames") {
        assert!(decode(&hex(&case["frame"])).is_none(), "{}", case["name"]);
    }
}

#[test]
fn bfloat16_rounds_to_even() {
    let round = |bits| f32::from(BFloat16::from(f32::from_bits(bits))).to_bits();
    assert_eq!(round(0x3f80_8000), 0x3f80_0000);
    assert_eq!(round(0x3f81_8000), 0x3f82_0000);
    assert_eq!(round(0xbf80_8001), 0xbf81_0000);
    assert_eq!(round(0x7f7f_ffff), 0x7f80_0000);
    assert!(f32::from_bits(round(0x7f80_0001)).is_nan());
}
