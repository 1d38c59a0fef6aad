use crate::abi::Type;
use crate::{Element, Field, Result, Role, Tensor, Value};
use std::ops::{Deref, DerefMut};

/// An image as height x width x channel. It derefs to the slice of its values.
#[derive(Clone, Debug)]
pub struct Image<T = u8>(Tensor<T>);

impl<T: Element> Image<T> {
    /// Makes a black image.
    #[track_caller]
    pub fn new(width: usize, height: usize, channels: usize) -> Self {
        Self(Tensor::zeros(&[height, width, channels]).with_role(Role::Image))
    }

    /// Wraps values, without a copy. It panics if they do not fill the image.
    #[track_caller]
    pub fn from_vec(width: usize, height: usize, channels: usize, values: Vec<T>) -> Self {
        Self(Tensor::from_vec(&[height, width, channels], values).with_role(Role::Image))
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.0.shape()[1]
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.0.shape()[0]
    }

    /// The number of values in a pixel.
    pub fn channels(&self) -> usize {
        self.0.shape()[2]
    }

    /// One pixel's values. It panics outside the image.
    #[track_caller]
    pub fn pixel(&self, x: usize, y: usize) -> &[T] {
        &self[self.locate(x, y)..][..self.channels()]
    }

    /// One pixel's values. It panics outside the image.
    #[track_caller]
    pub fn pixel_mut(&mut self, x: usize, y: usize) -> &mut [T] {
        let (start, channels) = (self.locate(x, y), self.channels());
        &mut self[start..][..channels]
    }

    /// The pixels, row by row.
    pub fn pixels(&self) -> std::slice::ChunksExact<'_, T> {
        self.chunks_exact(self.channels().max(1))
    }

    /// The pixels, row by row.
    pub fn pixels_mut(&mut self) -> std::slice::ChunksExactMut<'_, T> {
        let channels = self.channels().max(1);
        self.chunks_exact_mut(channels)
    }

    /// The rows, from the top.
    pub fn rows(&self) -> std::slice::ChunksExact<'_, T> {
        self.chunks_exact(self.stride())
    }

    /// The rows, from the top.
    pub fn rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, T> {
        let stride = self.stride();
        self.chunks_exact_mut(stride)
    }

    /// Sets every value of the rectangle whose top left is (x, y), as far as it is inside the image.
    pub fn fill_rect(&mut self, x: usize, y: usize, width: usize, height: usize, value: T) {
        let column = |x: usize| x.min(self.width()) * self.channels();
        let columns = column(x)..column(x.saturating_add(width));
        for row in self.rows_mut().skip(y).take(height) {
            row[columns.clone()].fill(value);
        }
    }

    fn stride(&self) -> usize {
        (self.width() * self.channels()).max(1)
    }

    #[track_caller]
    fn locate(&self, x: usize, y: usize) -> usize {
        let (width, height) = (self.width(), self.height());
        assert!(
            x < width && y < height,
            "pixel ({x}, {y}) is outside the {width} x {height} image"
        );
        (y * width + x) * self.channels()
    }
}

impl<T: Element> Deref for Image<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Element> DerefMut for Image<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<T: Element> Field for Image<T> {
    const TYPE: Type = Type::tensor(T::DTYPE, Some(3)).with_role("image");

    fn from_value(value: Value) -> Result<Self> {
        if value.role == Role::Planar {
            return Err(
                "the image has its channels first; put this step before channels_first".into(),
            );
        }
        value.expect(value.rank == 3, "height x width x channel")?;
        value.to().map(Self)
    }

    fn into_value(self) -> Value {
        self.0.into_value()
    }
}
