use crate::payload::Payload;
use crate::{BFloat16, Field, Result, nested};
use std::any::Any;
use std::fmt;

pub(crate) const MAX_RANK: usize = 8;

/// A number that a tensor can hold.
///
/// # Safety
/// Every bit pattern must be a value, with no padding.
pub unsafe trait Element: Copy + Default + 'static {
    #[doc(hidden)]
    const DTYPE: u8;
}

macro_rules! elements {
    ($($ty:ty = $dtype:literal),*) => {
        // SAFETY: they are plain numbers.
        $(unsafe impl Element for $ty { const DTYPE: u8 = $dtype; })*
    };
}
elements!(
    u8 = 2,
    i8 = 3,
    u16 = 4,
    i16 = 5,
    u32 = 6,
    i32 = 7,
    u64 = 8,
    i64 = 9,
    f32 = 11,
    f64 = 12,
    BFloat16 = 13
);

pub(crate) const BOOL: u8 = 1;
pub(crate) const DTYPES: [&str; 14] = [
    "", "bool", "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64",
    "float16", "float32", "float64", "bfloat16",
];
pub(crate) const ELEMENT_SIZES: [usize; 14] = [1, 1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8, 2];

/// What a tensor means, so that a geometric step can move an image, its mask and its boxes together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// No particular meaning.
    None,
    /// Height x width x channel.
    Image,
    /// Channel x height x width.
    Planar,
    /// Height x width, or count x height x width.
    Mask,
    /// Count x 4, as x1, y1, x2, y2 in pixels.
    Boxes,
    /// One row per box.
    BoxValues,
    /// Channel x time.
    Audio,
    /// Token ids.
    Tokens,
    /// Ends in x, y in pixels, or in x, y and a visibility.
    Keypoints,
    /// A plain list of numbers inside a struct or a list, such as JSON's `[1, 2, 3]`.
    Numbers,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Null,
    Tensor,
    Bytes,
    String,
    List,
    Struct,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        ["null", "tensor", "bytes", "string", "list", "struct"][self as usize]
    }
}

/// A field of any type. [`Value::to`] and [`Value::new`] convert it from and to the others.
#[derive(Clone)]
pub struct Value {
    pub(crate) kind: Kind,
    pub(crate) dtype: u8,
    pub(crate) role: Role,
    pub(crate) rank: u8,
    pub(crate) dims: [usize; MAX_RANK],
    pub(crate) data: Option<Payload>,
    pub(crate) items: Vec<Value>,
}

impl Value {
    /// The value that stands for none.
    pub const NULL: Self = Self {
        kind: Kind::Null,
        dtype: 0,
        role: Role::None,
        rank: 0,
        dims: [0; MAX_RANK],
        data: None,
        items: Vec::new(),
    };

    /// Wraps a tensor, an image, a number, a string, bytes, a list or a struct.
    pub fn new(field: impl Field) -> Self {
        field.into_value()
    }

    /// Makes a list.
    pub fn list(items: Vec<Value>) -> Self {
        Self {
            kind: Kind::List,
            items,
            ..Self::NULL
        }
    }

    /// Makes a bool, which as an operator's result would mean a filter.
    pub fn bool(truth: bool) -> Self {
        Self {
            dtype: BOOL,
            ..Self::of(Kind::Tensor, Payload::owned(vec![u8::from(truth)]))
        }
    }

    /// Makes a tensor of little-endian bytes, as a file has them. `dtype` is a name such as `float16`.
    pub fn from_le_bytes(dtype: &str, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        let code = DTYPES.iter().position(|name| *name == dtype);
        let code = code.filter(|&code| code > 0).ok_or("unknown dtype")?;
        let size = (shape.iter()).try_fold(ELEMENT_SIZES[code], |n, &dim| n.checked_mul(dim));
        if shape.len() > MAX_RANK {
            return Err(format!("a tensor has at most {MAX_RANK} dimensions").into());
        }
        if size != Some(bytes.len()) {
            return Err(format!("{} bytes are not a {dtype}{shape:?}", bytes.len()).into());
        }
        let mut value = Self::of(Kind::Tensor, Payload::aligned(bytes));
        (value.dtype, value.rank) = (code as u8, shape.len() as u8);
        value.dims[..shape.len()].copy_from_slice(shape);
        Ok(value)
    }

    /// Converts the value, if it has that type.
    pub fn to<T: Field>(self) -> Result<T> {
        T::from_value(self)
    }

    /// Whether it is [`Value::NULL`].
    pub fn is_null(&self) -> bool {
        self.kind == Kind::Null
    }

    /// A tensor's dimensions. Other values have none.
    pub fn shape(&self) -> &[usize] {
        &self.dims[..usize::from(self.rank)]
    }

    /// The raw bytes of a tensor, a string or bytes.
    pub fn bytes(&self) -> &[u8] {
        self.data.as_ref().map_or(&[], Payload::bytes)
    }

    /// The text of a string.
    pub fn text(&self) -> Result<&str> {
        self.expect(self.kind == Kind::String, "string")?;
        Ok(std::str::from_utf8(self.bytes())?)
    }

    /// The truth of a bool.
    pub fn truth(&self) -> Result<bool> {
        self.expect(self.dtype == BOOL && self.rank == 0, "bool")?;
        Ok(self.bytes() == [1])
    }

    /// A list's items. Other values have none.
    pub fn items(&self) -> &[Value] {
        self.items_if(Kind::List)
    }

    /// A struct's members and their names, in order. Other values have none.
    pub fn members(&self) -> impl Iterator<Item = (&str, &Value)> {
        nested::members(self.items_if(Kind::Struct))
    }

    /// Finds a struct's member.
    pub fn member(&self, name: &str) -> Option<&Value> {
        nested::position(self.items_if(Kind::Struct), name).map(|i| &self.items[i])
    }

    /// Follows dotted names through structs. A member's own name may hold dots, and the longest wins.
    pub(crate) fn at<'a>(
        path: &str,
        find: &dyn Fn(&str) -> Option<&'a Value>,
    ) -> Option<&'a Value> {
        find(path).or_else(|| {
            let mut dots = path.rmatch_indices('.');
            let (parent, rest) =
                dots.find_map(|(i, _)| Some((find(&path[..i])?, &path[i + 1..])))?;
            Self::at(rest, &|name| parent.member(name))
        })
    }

    fn items_if(&self, kind: Kind) -> &[Value] {
        if self.kind == kind { &self.items } else { &[] }
    }

    pub(crate) fn of(kind: Kind, data: Payload) -> Self {
        Self {
            kind,
            data: Some(data),
            ..Self::NULL
        }
    }

    pub(crate) fn expect(&self, fits: bool, wanted: &str) -> Result<()> {
        if fits {
            Ok(())
        } else {
            Err(format!("expected {wanted}, but found {self:?}").into())
        }
    }

    /// Ends the value's loans, and moves what keeps its other payloads in place to `owners`.
    pub(crate) fn retire(&mut self, owners: &mut Vec<Box<dyn Any>>) {
        owners.extend(self.data.take().and_then(Payload::into_owner));
        self.items.iter_mut().for_each(|item| item.retire(owners));
    }
}

/// Shows the type, not the content.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            Kind::Tensor => write!(f, "{}{:?}", DTYPES[usize::from(self.dtype)], self.shape()),
            kind => f.write_str(kind.name()),
        }
    }
}
