use crate::abi::Type;
use crate::payload::Payload;
use crate::value::{DTYPES, Kind, MAX_RANK};
use crate::{Element, Field, Result, Role, Value};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// A dense row-major tensor of any rank. It derefs to the slice of its elements.
#[derive(Clone, Debug)]
pub struct Tensor<T>(Value, PhantomData<T>);

impl<T: Element> Tensor<T> {
    /// Makes a tensor of zeros.
    #[track_caller]
    pub fn zeros(shape: &[usize]) -> Self {
        Self::from_vec(shape, vec![T::default(); count(shape)])
    }

    /// Wraps elements, without a copy. It panics if they do not fill the shape.
    #[track_caller]
    pub fn from_vec(shape: &[usize], elements: Vec<T>) -> Self {
        let (rank, len) = (shape.len(), elements.len());
        assert!(
            rank <= MAX_RANK,
            "a tensor has at most {MAX_RANK} dimensions"
        );
        assert!(
            len == count(shape),
            "{len} elements do not fill the shape {shape:?}"
        );
        let mut value = Value::of(Kind::Tensor, Payload::owned(elements));
        (value.dtype, value.rank) = (T::DTYPE, rank as u8);
        value.dims[..rank].copy_from_slice(shape);
        Self(value, PhantomData)
    }

    /// The dimensions, outermost first.
    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// What the tensor means.
    pub fn role(&self) -> Role {
        self.0.role
    }

    /// Says what the tensor means.
    #[must_use]
    pub fn with_role(mut self, role: Role) -> Self {
        self.0.role = role;
        self
    }
}

#[track_caller]
fn count(shape: &[usize]) -> usize {
    let count = shape.iter().try_fold(1_usize, |n, &dim| n.checked_mul(dim));
    count.expect("the shape is too large")
}

/// Makes a tensor with one dimension.
impl<T: Element> From<Vec<T>> for Tensor<T> {
    fn from(elements: Vec<T>) -> Self {
        Self::from_vec(&[elements.len()], elements)
    }
}

impl<T: Element> Deref for Tensor<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0.data.as_ref().map_or(&[], Payload::elements)
    }
}

impl<T: Element> DerefMut for Tensor<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.0.data.as_mut().map_or(&mut [], Payload::elements_mut)
    }
}

impl<T: Element> Field for Tensor<T> {
    const TYPE: Type = Type::tensor(T::DTYPE, None);

    fn from_value(value: Value) -> Result<Self> {
        value.expect(value.dtype == T::DTYPE, DTYPES[usize::from(T::DTYPE)])?;
        Ok(Self(value, PhantomData))
    }

    fn into_value(self) -> Value {
        self.0
    }
}
