//! Reads the table of a frame, as docs/reference/frame.md defines it.

use crate::payload::Payload;
use crate::value::{ELEMENT_SIZES, Kind, MAX_RANK};
use crate::{Role, Sample, Value};

const KINDS: [Kind; 6] = [
    Kind::Null,
    Kind::Tensor,
    Kind::Bytes,
    Kind::String,
    Kind::List,
    Kind::Struct,
];
const ROLES: [Role; 10] = {
    use Role::*;
    [
        None, Image, Planar, Mask, Boxes, BoxValues, Audio, Tokens, Keypoints, Numbers,
    ]
};

/// Lends out a table's samples. Its methods return `None` for a malformed table.
pub struct Reader {
    base: usize,
    size: usize,
    /// The offsets of the part of the table that is left.
    at: usize,
    end: usize,
    /// The number of samples in the table.
    pub samples: u32,
}

impl Reader {
    /// Starts at the offset `table`. Offsets count from the address `base`, and are under `size`.
    ///
    /// # Safety
    /// The table and its payloads must be disjoint, and used by nothing else while the samples live.
    pub unsafe fn new(base: usize, size: usize, table: usize) -> Option<Self> {
        let mut reader = Self {
            base,
            size,
            at: table,
            end: size,
            samples: 0,
        };
        (reader.array()? == *b"CDRF\x01\0\0\0").then_some(())?;
        reader.samples = reader.u32()?;
        reader.end = table
            .checked_add(reader.u32()? as usize)
            .filter(|&end| end <= size)?;
        Some(reader)
    }

    /// Reads the next sample into one that is empty, and returns its seed and origin.
    pub fn next_into(&mut self, sample: &mut Sample) -> Option<(u64, u32)> {
        let (seed, origin, fields) = (self.u64()?, self.u32()?, self.u32()?);
        sample.key = Some(self.text()?);
        for _ in 0..fields {
            sample.fields.push((self.text()?, Value::NULL));
            self.value_into(&mut sample.fields.last_mut()?.1)?;
        }
        Some((seed, origin))
    }

    fn value_into(&mut self, value: &mut Value) -> Option<()> {
        let [kind, dtype, role, rank] = self.array()?.map(usize::from);
        let (offset, length) = (self.offset()?, self.offset()?);
        (value.kind, value.role) = (*KINDS.get(kind)?, *ROLES.get(role)?);
        (value.dtype, value.rank) = (dtype as u8, rank as u8);
        if matches!(value.kind, Kind::List | Kind::Struct) {
            for _ in 0..length {
                value.items.push(Value::NULL);
                self.value_into(value.items.last_mut()?)?;
            }
            let named = |pair: &[Value]| pair.len() == 2 && pair[0].kind == Kind::String;
            return (value.kind == Kind::List || value.items.chunks(2).all(named)).then_some(());
        }
        let element = *ELEMENT_SIZES.get(dtype).filter(|_| rank <= MAX_RANK)?;
        let mut size = element as u64;
        for dim in &mut value.dims[..rank] {
            *dim = self.u32()? as usize;
            size = (size * *dim as u64).min(u32::MAX.into());
        }
        let fits =
            value.kind != Kind::Tensor || size == length as u64 && offset & (element - 1) == 0;
        (fits && offset.checked_add(length)? <= self.size).then_some(())?;
        value.data = Some(self.lend(offset, length));
        Some(())
    }

    fn text(&mut self) -> Option<Payload> {
        let length = self.u32()? as usize;
        self.skip(length).map(|offset| self.lend(offset, length))
    }

    fn lend(&self, offset: usize, length: usize) -> Payload {
        // SAFETY: the range was checked, and the caller of `new` vouches for the rest.
        unsafe { Payload::lent(self.pointer(offset), length) }
    }

    fn offset(&mut self) -> Option<usize> {
        self.u64()?.try_into().ok()
    }

    fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        // SAFETY: `skip` checks that the bytes are in the table.
        self.skip(N)
            .map(|offset| unsafe { self.pointer(offset).cast::<[u8; N]>().read() })
    }

    fn skip(&mut self, length: usize) -> Option<usize> {
        let start = self.at;
        self.at = start.checked_add(length).filter(|&at| at <= self.end)?;
        Some(start)
    }

    fn pointer(&self, offset: usize) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.base + offset)
    }
}
