//! The fields that follow an image: boxes, masks and keypoints.

use crate::abi::Type;
use crate::{Element, Field, Result, Role, Tensor, Value};
use std::ops::{Deref, DerefMut};

/// A rectangle, in pixels from the image's top left corner.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BoundingBox {
    /// The left side.
    pub x1: f32,
    /// The top.
    pub y1: f32,
    /// The right side.
    pub x2: f32,
    /// The bottom.
    pub y2: f32,
}

impl BoundingBox {
    /// The distance between its sides.
    pub fn width(&self) -> f32 {
        self.x2 - self.x1
    }

    /// The distance between its top and its bottom.
    pub fn height(&self) -> f32 {
        self.y2 - self.y1
    }
}

/// An image's boxes. It derefs to a `Vec` of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Boxes(pub Vec<BoundingBox>);

impl Field for Boxes {
    const TYPE: Type = Type::tensor(f32::DTYPE, Some(2))
        .ending_in(4)
        .with_role("boxes");

    fn from_value(value: Value) -> Result<Self> {
        value.expect(matches!(value.shape(), [_, 4]), "count x 4")?;
        let sides = with_role::<f32>(value, Role::Boxes, Self::TYPE)?;
        let boxes = sides.chunks_exact(4).map(|b| BoundingBox {
            x1: b[0],
            y1: b[1],
            x2: b[2],
            y2: b[3],
        });
        Ok(Self(boxes.collect()))
    }

    fn into_value(self) -> Value {
        let sides = self.iter().flat_map(|b| [b.x1, b.y1, b.x2, b.y2]);
        let tensor = Tensor::from_vec(&[self.len(), 4], sides.collect());
        tensor.with_role(Role::Boxes).into_value()
    }
}

/// One mask, or one for each object. It derefs to the slice of all their values.
#[derive(Clone, Debug)]
pub struct Masks<T = u8>(Tensor<T>);

impl<T: Element> Masks<T> {
    /// Makes `count` masks of zeros.
    pub fn new(count: usize, width: usize, height: usize) -> Self {
        Self(Tensor::zeros(&[count, height, width]).with_role(Role::Mask))
    }

    /// Makes as many masks of zeros as these are, and in the same form, at another size.
    #[must_use]
    pub fn blank(&self, width: usize, height: usize) -> Self {
        let shape = [self.leading(), &[height, width]].concat();
        Self(Tensor::zeros(&shape).with_role(Role::Mask))
    }

    /// The number of masks.
    pub fn count(&self) -> usize {
        self.leading().iter().product()
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.0.shape()[self.leading().len() + 1]
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.0.shape()[self.leading().len()]
    }

    /// Each mask's values, row by row.
    pub fn planes(&self) -> std::slice::ChunksExact<'_, T> {
        self.chunks_exact((self.width() * self.height()).max(1))
    }

    /// Each mask's values, row by row.
    pub fn planes_mut(&mut self) -> std::slice::ChunksExactMut<'_, T> {
        let size = (self.width() * self.height()).max(1);
        self.chunks_exact_mut(size)
    }

    fn leading(&self) -> &[usize] {
        &self.0.shape()[..self.0.shape().len() - 2]
    }
}

impl<T: Element> Field for Masks<T> {
    const TYPE: Type = Type::tensor(T::DTYPE, None).with_role("mask");

    fn from_value(value: Value) -> Result<Self> {
        value.expect(value.rank >= 2, "masks, which end in height x width")?;
        with_role(value, Role::Mask, Self::TYPE).map(Self)
    }

    fn into_value(self) -> Value {
        self.0.into_value()
    }
}

/// A point, in pixels from the image's top left corner.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Keypoint {
    /// To the right.
    pub x: f32,
    /// Downwards.
    pub y: f32,
    /// 0 for a point that is not to be seen. Where the data has none it is 1, and is not stored.
    pub visibility: f32,
}

/// The keypoints of all objects, one object after the other. It derefs to a `Vec` of them.
#[derive(Clone, Debug)]
pub struct Keypoints {
    points: Vec<Keypoint>,
    shape: Vec<usize>,
}

impl Keypoints {
    /// The number of points that one object has.
    pub fn per_object(&self) -> usize {
        self.shape[self.shape.len() - 2]
    }
}

impl Field for Keypoints {
    const TYPE: Type = Type::tensor(f32::DTYPE, None).with_role("keypoints");

    fn from_value(value: Value) -> Result<Self> {
        let shape = value.shape().to_vec();
        let fits = matches!(shape[..], [_, 2 | 3] | [_, _, 2 | 3]);
        value.expect(fits, "points x 2 or 3, or such a table for each object")?;
        let numbers = with_role(value, Role::Keypoints, Self::TYPE)?;
        let point = |p: &[f32]| Keypoint {
            x: p[0],
            y: p[1],
            visibility: p.get(2).copied().unwrap_or(1.0),
        };
        let points = numbers.chunks(shape[shape.len() - 1]).map(point).collect();
        Ok(Self { points, shape })
    }

    fn into_value(mut self) -> Value {
        let width = self.shape[self.shape.len() - 1];
        let per_row = self.shape[1..].iter().product::<usize>() / width;
        self.shape[0] = self.len().checked_div(per_row).unwrap_or(self.shape[0]);
        let numbers = |p: &Keypoint| [p.x, p.y, p.visibility].into_iter().take(width);
        let tensor = Tensor::from_vec(&self.shape, self.iter().flat_map(numbers).collect());
        tensor.with_role(Role::Keypoints).into_value()
    }
}

/// Without its role, nothing says that a field has this layout: boxes may be x, y, width, height.
fn with_role<T: Element>(value: Value, role: Role, ty: Type) -> Result<Tensor<T>> {
    if value.role != role {
        return Err(format!("the field lacks the role {}; `cast` it first", ty.role).into());
    }
    value.to()
}

macro_rules! derefs {
    ($(impl$(<$element:ident>)? for $ty:ty as $target:ty, in $member:tt;)*) => {$(
        impl$(<$element: Element>)? Deref for $ty {
            type Target = $target;

            fn deref(&self) -> &$target {
                &self.$member
            }
        }

        impl$(<$element: Element>)? DerefMut for $ty {
            fn deref_mut(&mut self) -> &mut $target {
                &mut self.$member
            }
        }
    )*};
}

derefs! {
    impl for Boxes as Vec<BoundingBox>, in 0;
    impl<T> for Masks<T> as [T], in 0;
    impl for Keypoints as Vec<Keypoint>, in points;
}
