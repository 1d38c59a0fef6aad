use crate::abi::{Call, Outcome, Shared, Spec, Type};
use crate::{Element, Field, Result, Sample, Tensor};

/// The size of an image, which is all that a warp sees of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// The number of columns.
    pub width: usize,
    /// The number of rows.
    pub height: usize,
}

/// How the engine is to move an image, with its masks, boxes and keypoints.
///
/// Positions count pixels from the top left corner, with y downwards, so the first pixel's centre
/// is (0.5, 0.5). Each method adds a move after those so far.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Warp {
    /// Takes (x, y, 1) in the old image to a multiple of (x, y, 1) in the new one.
    pub matrix: [[f64; 3]; 3],
    /// The size of the new image.
    pub size: Size,
}

impl Warp {
    /// Leaves an image of this size as it is.
    pub fn new(size: &Size) -> Self {
        Self {
            matrix: affine([1.0, 0.0, 0.0], [0.0, 1.0, 0.0]),
            size: *size,
        }
    }

    /// Moves by any matrix, such as one with a perspective.
    pub fn then(mut self, matrix: [[f64; 3]; 3]) -> Self {
        let old = self.matrix;
        self.matrix = matrix.map(|row| [0, 1, 2].map(|j| (0..3).map(|k| row[k] * old[k][j]).sum()));
        self
    }

    /// Shifts to the right and down.
    pub fn translate(self, x: f64, y: f64) -> Self {
        self.then(affine([1.0, 0.0, x], [0.0, 1.0, y]))
    }

    /// Turns anticlockwise about the centre.
    pub fn rotate(self, degrees: f64) -> Self {
        let (sin, cos) = degrees.to_radians().sin_cos();
        self.about_centre(affine([cos, sin, 0.0], [-sin, cos, 0.0]))
    }

    /// Zooms about the centre. A negative factor mirrors.
    pub fn scale(self, x: f64, y: f64) -> Self {
        self.about_centre(affine([x, 0.0, 0.0], [0.0, y, 0.0]))
    }

    /// Shifts each row by `x` times its distance below the centre, and each column down by `y`
    /// times its distance to the right of it.
    pub fn shear(self, x: f64, y: f64) -> Self {
        self.about_centre(affine([1.0, x, 0.0], [y, 1.0, 0.0]))
    }

    /// Stretches the image to a new size.
    pub fn resize(self, width: usize, height: usize) -> Self {
        let x = width as f64 / self.size.width as f64;
        let y = height as f64 / self.size.height as f64;
        self.then(affine([x, 0.0, 0.0], [0.0, y, 0.0]))
            .crop(0.0, 0.0, width, height)
    }

    /// Keeps the rectangle whose top left is (x, y). It may reach outside the image.
    pub fn crop(mut self, x: f64, y: f64, width: usize, height: usize) -> Self {
        self.size = Size { width, height };
        self.translate(-x, -y)
    }

    fn about_centre(self, matrix: [[f64; 3]; 3]) -> Self {
        let (x, y) = (self.size.width as f64 / 2.0, self.size.height as f64 / 2.0);
        self.translate(-x, -y).then(matrix).translate(x, y)
    }
}

fn affine(x: [f64; 3], y: [f64; 3]) -> [[f64; 3]; 3] {
    [x, y, [0.0, 0.0, 1.0]]
}

/// The engine puts the size in this field, and takes the result from it.
const FIELD: &str = "image";

impl Shared for Size {
    type State = ();
    type Held = Self;

    fn describe(spec: &mut Spec, _: &'static str) {
        spec.read_first(FIELD, Type::tensor(i64::DTYPE, Some(1)).ending_in(2));
    }

    fn prepare(_: &Sample) -> Result<()> {
        Ok(())
    }

    fn take(call: &mut Call, _: &str) -> Result<Self> {
        let sides = <Tensor<i64> as Shared>::take(call, FIELD)?;
        Ok(Self {
            width: sides[0].try_into()?,
            height: sides[1].try_into()?,
        })
    }

    fn view<'a>((): &'a (), held: &'a Self) -> Result<&'a Self> {
        Ok(held)
    }
}

impl Outcome for Warp {
    fn describe(spec: &mut Spec) {
        (spec.warp, spec.output) = (true, Some(FIELD));
        spec.write_output(Type::tensor(f64::DTYPE, Some(1)).ending_in(11));
    }

    fn finish(self, call: &mut Call) -> Result<()> {
        let sides = [self.size.width as f64, self.size.height as f64];
        let numbers = Tensor::from([self.matrix.as_flattened(), &sides].concat());
        numbers.into_value().finish(call)
    }
}
