#![forbid(unsafe_code)]

mod source;

use cedar_plugin::prelude::*;
use std::cell::RefCell;

#[derive(Params, Debug)]
struct Everything {
    /// Has a "quoted"
    /// word.
    ///
    /// And a second paragraph.
    #[param(default = true)]
    flag: bool,
    #[param(default = -2, min = -5, max = 1 << 3)]
    int: i32,
    pub r#type: f32,
    #[param(default = "a", choices = ["a", "b"])]
    choice: String,
    #[param(default = [1, 2])]
    ints: Vec<u8>,
    floats: Option<Vec<f64>>,
    strings: Option<Vec<String>>,
}

/// Shows its parameters.
#[transform(output = "text")]
fn show_params(p: &Everything) -> String {
    let Everything {
        flag,
        int,
        r#type,
        choice,
        ints,
        floats,
        strings,
    } = p;
    format!("{flag} {int} {type} {choice} {ints:?} {floats:?} {strings:?}")
}

#[transform(output = "draws")]
fn draw(rng: &mut Rng) -> Tensor<f64> {
    let first = [
        rng.float(),
        rng.uniform(-3.0, 0.1),
        rng.below(1_000_003) as f64,
    ];
    [&first[..], &[f64::from(rng.chance(0.5))]].concat().into()
}

#[transform]
fn increment(label: &mut i64) -> Result<()> {
    *label = label.checked_add(1).ok_or("the label is too large")?;
    Ok(())
}

#[transform]
fn is_even(label: &i64) -> bool {
    label % 2 == 0
}

/// Panics unless the label is under 10.
#[transform]
fn look_up(label: &mut i64) {
    *label = [7; 10][*label as usize];
}

#[transform(reshapes)]
fn top_row(image: &mut Image) {
    let row = image.rows().next().unwrap_or_default().to_vec();
    *image = Image::from_vec(image.width(), 1, image.channels(), row);
}

#[transform]
fn top_row_undeclared(image: &mut Image) {
    top_row(image);
}

#[transform(output = "length")]
fn length(data: &[u8]) -> i32 {
    data.len() as i32
}

#[transform]
fn shout(text: &mut String) {
    log(Level::Warning, format_args!("shouting {text}"));
    *text = text.to_uppercase();
}

#[transform]
fn identity(_sample: &mut Sample) {}

#[transform]
fn label_to_target(sample: &mut Sample) -> Result<()> {
    let label: i64 = sample.take("label")?;
    sample.set("target", format!("{}={label}", sample.key()));
    Ok(())
}

#[transform]
fn twice(sample: &Sample) -> Vec<Sample> {
    vec![sample.clone(), sample.clone()]
}

#[transform(batch)]
fn reverse(label: &mut Tensor<i64>) {
    label.reverse();
}

#[transform]
fn hoard(image: &mut Image) {
    thread_local!(static KEPT: RefCell<Vec<Image>> = const { RefCell::new(Vec::new()) });
    KEPT.with_borrow_mut(|kept| kept.push(std::mem::replace(image, image.clone())));
}

/// Mirrors an image and its targets from top to bottom, each into a new tensor.
#[transform(reshapes)]
fn upside_down(
    image: &mut Image,
    masks: &mut Tensor<u8>,
    boxes: &mut Tensor<f32>,
    keypoints: &mut Tensor<f32>,
) {
    let (width, height) = (image.width(), image.height());
    let pixels = image.rows().rev().flatten().copied().collect();
    *image = Image::from_vec(width, height, image.channels(), pixels);
    let planes = masks.chunks(width * height);
    let rows = planes.flat_map(|plane| plane.chunks(width).rev());
    *masks = Tensor::from_vec(masks.shape(), rows.flatten().copied().collect());
    let end = height as f32;
    let sides = boxes
        .chunks(4)
        .flat_map(|b| [b[0], end - b[3], b[2], end - b[1]]);
    *boxes = Tensor::from_vec(boxes.shape(), sides.collect());
    let points = keypoints
        .chunks(3)
        .flat_map(|p| [p[0], end - 1.0 - p[1], p[2]]);
    *keypoints = Tensor::from_vec(keypoints.shape(), points.collect());
}

/// Replaces each tensor of float32 with a new one.
#[transform]
fn copy_floats(sample: &mut Sample) {
    let names: Vec<String> = sample.fields().map(|(name, _)| name.into()).collect();
    for name in names {
        let floats = sample.get(&name).cloned().map(Value::to::<Tensor<f32>>);
        if let Some(Ok(old)) = floats {
            sample.set(&name, Tensor::from_vec(old.shape(), old.to_vec()));
        }
    }
}

/// The operator of sdk/testdata/structs.yaml.
#[transform]
fn tidy(messages: &mut List<Struct>) -> Result<()> {
    for message in messages.iter_mut() {
        let role: String = message.read("role")?;
        message.set("role", role.to_uppercase());
        message.remove("draft");
    }
    let names = messages.iter().flat_map(Struct::members);
    let names: List<String> = names.map(|(name, _)| name.to_owned()).collect();
    let summary = Struct::new()
        .with("names", names)
        .with("done", Value::bool(true))
        .with("note", Value::NULL);
    messages.push(Struct::new().with("summary", summary));
    Ok(())
}

#[transform]
fn halve(data: &mut Tensor<BFloat16>) {
    for x in data.iter_mut() {
        *x = (f32::from(*x) / 2.0).into();
    }
}

#[transform]
fn lift(sample: &mut Sample) -> Result<()> {
    let url: String = sample.take("meta.a.b.url")?;
    sample.set("url", url);
    Ok(())
}

/// This and `untitled` are the operators of sdk/testdata/fields.yaml.
#[transform(output = "length")]
fn sign(text: &mut String, title: Option<&mut String>, author: Option<&str>) -> i64 {
    *text += author.unwrap_or_default();
    if let Some(title) = title {
        *title = title.to_uppercase();
    }
    text.len() as i64
}

#[transform]
fn untitled(title: Option<&str>) -> bool {
    title.is_none()
}

struct Blocklist(String);

impl Setup for Blocklist {
    type Params = ();

    fn setup((): ()) -> Result<Self> {
        Ok(Self(String::from_utf8(asset("blocklist")?)?))
    }
}

#[transform]
fn blocklist(text: &str, blocked: &Blocklist) -> bool {
    !blocked.0.lines().any(|word| text.contains(word))
}

#[transform]
fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}

#[derive(Params)]
struct Rotate {
    degrees: Vec<f64>,
}

/// This, `tour` and `nudge` are the operators of sdk/testdata/warps.yaml.
#[transform]
fn rotate(size: &Size, p: &Rotate, rng: &mut Rng) -> Warp {
    Warp::new(size).rotate(rng.uniform(p.degrees[0], p.degrees[1]))
}

#[transform]
fn tour(size: &Size) -> Warp {
    let moved = Warp::new(size).translate(2.0, -1.0).scale(0.5, -1.0);
    let sheared = moved.shear(-1.0, 1.0).resize(24, 8).crop(4.0, 2.0, 20, 9);
    sheared.then([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.001, 0.0, 1.0]])
}

#[transform]
fn nudge(boxes: &mut Boxes, masks: &mut Masks, keypoints: &mut Keypoints) {
    for b in boxes.iter_mut() {
        (b.x1, b.y2) = (b.x1 + 1.0, b.y2 + b.height());
    }
    let last = masks.width() - 1;
    for (plane, n) in masks.planes_mut().zip(1..) {
        plane[last] = n;
    }
    for p in keypoints.iter_mut() {
        (p.x, p.y) = (p.x + p.visibility, p.y + 1.0);
    }
}

#[derive(Params)]
struct Given {
    /// The matrix and the size, as text, which can say NaN.
    numbers: String,
    /// The probability of that warp, and not of none.
    #[param(default = 1.0)]
    p: f64,
}

#[transform]
fn given(size: &Size, given: &Given, rng: &mut Rng) -> Result<Warp> {
    let n = given.numbers.split(' ').map(str::parse);
    let n = n.collect::<Result<Vec<f64>, _>>()?;
    let matrix = [0, 3, 6].map(|i| [n[i], n[i + 1], n[i + 2]]);
    let (width, height) = (n[9] as usize, n[10] as usize);
    if !rng.chance(given.p) {
        return Ok(Warp::new(size));
    }
    Ok(Warp {
        matrix,
        size: Size { width, height },
    })
}

/// Keeps the first box.
#[transform]
fn around_box(boxes: &Boxes, size: &Size) -> Warp {
    let b = boxes[0];
    Warp::new(size).crop(
        b.x1.into(),
        b.y1.into(),
        b.width() as usize,
        b.height() as usize,
    )
}

#[transform(moves_pixels)]
fn reverse_pixels(image: &mut Image) {
    image.reverse();
}
