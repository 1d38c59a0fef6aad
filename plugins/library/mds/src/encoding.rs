//! How a column's bytes stand for its value.

use crate::{json, take, take_u32};
use cedar_plugin::prelude::*;

/// The types of numbers, by the codes that an array with no declared type starts with.
const DTYPES: [(u8, &str); 11] = [
    (8, "uint8"),
    (9, "int8"),
    (16, "uint16"),
    (17, "int16"),
    (18, "float16"),
    (32, "uint32"),
    (33, "int32"),
    (34, "float32"),
    (64, "uint64"),
    (65, "int64"),
    (66, "float64"),
];

pub enum Encoding {
    Bytes,
    Text,
    IntegerText,
    FloatText,
    Json,
    /// What is not declared comes before the elements. A scalar has an empty shape.
    Array(Option<&'static str>, Option<Vec<usize>>),
    Pixels,
    /// It has so many bytes of no use before its count.
    List(usize, &'static Encoding),
}

impl Encoding {
    /// An error follows the column's name.
    pub fn named(name: &str) -> Result<Self> {
        let unknown = || format!("has the unknown encoding {name:?}");
        let dtype = |name| DTYPES.iter().map(|known| known.1).find(|&d| d == name);
        let dtype = |name| dtype(name).ok_or_else(unknown);
        Ok(match name.split(':').collect::<Vec<_>>()[..] {
            ["bytes" | "jpeg" | "png"] => Self::Bytes,
            ["str" | "str_decimal"] => Self::Text,
            ["str_int"] => Self::IntegerText,
            ["str_float"] => Self::FloatText,
            ["json"] => Self::Json,
            ["pil"] => Self::Pixels,
            ["list[jpeg]" | "list[png]"] => Self::List(4, &Self::Bytes),
            ["list[pil]"] => Self::List(4, &Self::Pixels),
            ["jpeg_array" | "jpegarray"] => Self::List(0, &Self::Bytes),
            ["pkl"] => return Err("is a pickle (`pkl`), which only Python can read".into()),
            ["ndarray"] | ["ndarray", ""] => Self::Array(None, None),
            ["ndarray", name] => Self::Array(Some(dtype(name)?), None),
            ["ndarray", name, shape] => {
                let shape: Result<_, _> = shape.split(',').map(|n| n.trim().parse()).collect();
                Self::Array(Some(dtype(name)?), Some(shape.map_err(|_| unknown())?))
            }
            ["int"] => Self::Array(Some("int64"), Some(Vec::new())),
            _ => Self::Array(Some(dtype(name)?), Some(Vec::new())),
        })
    }

    pub fn decode(&self, mut bytes: &[u8]) -> Result<Value> {
        let text = || std::str::from_utf8(bytes);
        Ok(match self {
            Self::Bytes => Value::new(bytes.to_vec()),
            Self::Text => Value::new(text()?.to_owned()),
            Self::IntegerText => Value::new(text()?.parse::<i64>()?),
            Self::FloatText => Value::new(text()?.parse::<f64>()?),
            Self::Json => json::parse(text()?)?,
            Self::Pixels => pixels(bytes)?,
            Self::Array(dtype, shape) => {
                let dtype = dtype.map_or_else(|| take_dtype(&mut bytes), Ok)?;
                match shape {
                    Some(shape) => Value::from_le_bytes(dtype, shape, bytes)?,
                    None => {
                        let shape = take_shape(&mut bytes)?;
                        Value::from_le_bytes(dtype, &shape, bytes)?
                    }
                }
            }
            Self::List(unused, item) => {
                take(&mut bytes, *unused)?;
                let count = take_u32(&mut bytes)?;
                let mut sizes = take(&mut bytes, count.saturating_mul(4))?;
                let items =
                    (0..count).map(|_| item.decode(take(&mut bytes, take_u32(&mut sizes)?)?));
                Value::list(items.collect::<Result<_>>()?)
            }
        })
    }
}

fn take_dtype(bytes: &mut &[u8]) -> Result<&'static str> {
    let code = take(bytes, 1)?[0];
    let found = DTYPES.iter().find(|known| known.0 == code);
    Ok(found.ok_or("its array is of an unknown type")?.1)
}

/// One byte holds the rank and, in its two low bits, the width of each dimension.
fn take_shape(bytes: &mut &[u8]) -> Result<Vec<usize>> {
    let head = take(bytes, 1)?[0];
    let (rank, width) = (usize::from(head >> 2), 1 << (head & 3));
    let number = |digits: &[u8]| digits.iter().rfold(0, |n, &d| n << 8 | u64::from(d));
    let dims = take(bytes, rank * width)?.chunks(width);
    dims.map(|dim| Ok(number(dim).try_into()?)).collect()
}

/// A width, a height, a mode, and what Pillow's `tobytes` gives.
fn pixels(mut bytes: &[u8]) -> Result<Value> {
    let (width, height) = (take_u32(&mut bytes)?, take_u32(&mut bytes)?);
    let length = take_u32(&mut bytes)?;
    let mode = std::str::from_utf8(take(&mut bytes, length)?)?;
    let plane = |dtype| Value::from_le_bytes(dtype, &[height, width], bytes);
    let channels = |count| Value::from_le_bytes("uint8", &[height, width, count], bytes);
    match mode {
        "L" | "LA" | "RGB" | "RGBA" => {
            let image = channels(mode.len())?.to::<Tensor<u8>>()?;
            Ok(Value::new(image.with_role(Role::Image)))
        }
        "CMYK" => channels(4),
        "YCbCr" | "HSV" | "LAB" => channels(3),
        "P" => plane("uint8"),
        "I;16" => plane("uint16"),
        "I" => plane("int32"),
        "F" => plane("float32"),
        "1" if width > 0 => {
            let bit = |row: &[u8], x: usize| row[x / 8] >> (7 - x % 8) & 1;
            let rows = bytes.chunks_exact(width.div_ceil(8));
            let bits: Vec<_> = rows
                .flat_map(|row| (0..width).map(move |x| bit(row, x)))
                .collect();
            Value::from_le_bytes("bool", &[height, width], &bits)
        }
        _ => Err(format!("its image has the mode {mode:?}, which is not supported").into()),
    }
}
