"""Each pipeline as a tf.data.Dataset. Images stay channels last, as its models take them."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import soundfile
import tensorflow as tf
from torchaudio import functional, transforms

from bench import recipes
from bench.peers import pipelines, torch_steps
from bench.peers.inputs import RATE, Inputs
from bench.peers.pipelines import LENGTH, Pipeline

Tensor = Any


def dataset(pipeline: Pipeline, inputs: Inputs, cache: bool = False) -> Any:
    if pipeline == pipelines.TEXT:
        return _wikitext(inputs)
    if pipeline == pipelines.SPEECH:
        clips = _map(_endless(inputs.clips()), _speech())
        return clips.padded_batch(pipeline.batch)
    if pipeline == pipelines.SSD:
        scenes = inputs.scenes()
        boxes = tf.ragged.constant([scene.boxes for scene in scenes], tf.float32, ragged_rank=1)
        # Not batched, since a ragged batch of images would be a copy.
        return _map(_endless(([scene.path for scene in scenes], boxes)), _ssd)
    if cache:
        files = tf.data.Dataset.from_tensor_slices(inputs.images())
        decoded = _map(files, _decode).cache().shuffle(256).repeat()
        images = _map(decoded, _imagenet_decoded)
    else:
        convert = {
            pipelines.TRAIN: _imagenet,
            pipelines.VALIDATE: _validation,
            pipelines.SIMCLR: _simclr,
        }[pipeline]
        images = _map(_endless(inputs.images()), convert)
    return images.batch(pipeline.batch, drop_remainder=True)


def _endless(rows: Any) -> Any:
    listed = tf.data.Dataset.from_tensor_slices(rows)
    return listed.shuffle(listed.cardinality()).repeat()


def _map(rows: Any, convert: Callable[..., Any]) -> Any:
    return rows.map(convert, num_parallel_calls=tf.data.AUTOTUNE, deterministic=False)


def _decode(path: Tensor) -> Tensor:
    return tf.io.decode_jpeg(tf.io.read_file(path), channels=3)


def _random_window(shape: Tensor) -> tuple[Tensor, Tensor]:
    begin, size, _ = tf.image.sample_distorted_bounding_box(
        shape,
        tf.zeros([1, 0, 4]),
        min_object_covered=0,
        area_range=(0.08, 1),
        max_attempts=10,
        use_image_if_no_bounding_boxes=True,
    )
    return begin, size


def _decode_crop(path: Tensor, channels: int) -> Tensor:
    data = tf.io.read_file(path)
    begin, size = _random_window(tf.image.extract_jpeg_shape(data))
    return tf.image.decode_and_crop_jpeg(data, tf.concat([begin[:2], size[:2]], 0), channels)


def _normalize(image: Tensor, mean: list[float], std: list[float]) -> Tensor:
    # Eigen is slow to broadcast along a last dimension of 3, so the constants get whole rows.
    height, width, channels = image.shape
    scale, shift = np.tile(1 / 255 / np.array(std), width), np.tile(np.divide(mean, std), width)
    rows = tf.reshape(image, [height, -1]) * scale.astype("f4") - shift.astype("f4")
    return tf.reshape(rows, [height, width, channels])


def _resize_and_flip(crop: Tensor, size: int) -> Tensor:
    return tf.image.random_flip_left_right(tf.image.resize(crop, (size, size)))


def _imagenet(path: Tensor) -> Tensor:
    return _normalize(_resize_and_flip(_decode_crop(path, 3), 224), **recipes.RGB)


def _imagenet_decoded(image: Tensor) -> Tensor:
    crop = tf.ensure_shape(tf.slice(image, *_random_window(tf.shape(image))), [None, None, 3])
    return _normalize(_resize_and_flip(crop, 224), **recipes.RGB)


def _validation(path: Tensor) -> Tensor:
    data = tf.io.read_file(path)
    sides = tf.image.extract_jpeg_shape(data)[:2]
    side = tf.reduce_min(sides) * 224 // 256
    window = tf.concat([(sides - side + 1) // 2, [side, side]], 0)
    crop = tf.image.decode_and_crop_jpeg(data, window, 3)
    return _normalize(tf.image.resize(crop, (224, 224)), **recipes.RGB)


def _simclr(path: Tensor) -> Tensor:
    """Decodes only the crop's luma, on which saturation and hue have no effect."""
    image = _resize_and_flip(_decode_crop(path, 1), 244) * tf.random.uniform([], 0.9, 1.1)
    image = tf.clip_by_value(tf.image.random_contrast(image, 0.9, 1.1), 0, 255)
    taps = tf.nn.softmax(-0.5 * (tf.range(-5.0, 6) / tf.random.uniform([], 0.1, 2)) ** 2)
    image = tf.pad(image, [[5, 5], [5, 5], [0, 0]], "REFLECT")[None]
    for shape in ([11, 1, 1, 1], [1, 11, 1, 1]):
        image = tf.nn.conv2d(image, tf.reshape(taps, shape), 1, "VALID")
    return _normalize(image[0], **recipes.GREY)


def _wikitext(inputs: Inputs) -> Any:
    """TensorFlow has no byte-level BPE kernel, so `tokenizers` does that, a batch at a time."""
    encode = torch_steps.tokenizer(inputs)
    table = tf.constant(np.load(inputs.text / "embeddings.npy"))

    def convert(lines: Tensor) -> Tensor:
        ids = tf.numpy_function(lambda b: encode([s.decode() for s in b]), [lines], tf.int64)
        return tf.gather(table, tf.ensure_shape(ids, [None, LENGTH]))

    return _map(_endless(inputs.lines()).batch(pipelines.TEXT.batch), convert)


def _speech() -> Callable[[Tensor], Tensor]:
    """TensorFlow has no MP3 decoder, so libmpg123 does that part, through soundfile."""
    resample = transforms.Resample(RATE, 8000)
    taps, step = resample.kernel.numpy().reshape(-1, 1, 1), RATE // 8000
    warnings.filterwarnings("ignore", "At least one mel")
    mels = functional.melscale_fbanks(201, 0, 4000, 256, 8000).numpy()

    def mask(length: Tensor) -> Tensor:
        width = tf.random.uniform([], 0, 80.0)
        at = tf.range(float(length)) - tf.random.uniform([]) * (float(length) - width)
        return tf.cast((at < 0) | (at >= width), tf.float32)

    def convert(path: Tensor) -> Tensor:
        wave = tf.numpy_function(lambda p: soundfile.read(p, dtype="f4")[0], [path], tf.float32)
        wave = tf.pad(tf.reshape(wave, [-1]), [[resample.width, resample.width + step - 1]])
        wave = tf.nn.conv1d(wave[None, :, None], taps, step, "VALID")[0, :, 0]
        spectra = tf.signal.stft(tf.pad(wave, [[200, 200]], "REFLECT"), 400, 200, 400)
        power = tf.math.real(spectra) ** 2 + tf.math.imag(spectra) ** 2
        steps = tf.range(0, float(tf.shape(power)[0]), 0.8)
        power, at = tf.pad(power, [[0, 2], [0, 0]]), tf.cast(steps, tf.int32)
        left, right = tf.gather(power, at), tf.gather(power, at + 1)
        stretched = (left + (right - left) * (steps % 1)[:, None]) * mask(tf.size(at))[:, None]
        return tf.matmul(mels * mask(201)[:, None], stretched, True, True)[None]

    return convert


def _ssd(path: Tensor, boxes: Tensor) -> Tensor:
    image, corners = _decode(path), tf.reshape(boxes, [-1, 4])
    if tf.random.uniform([]) < 0.5:
        sides = tf.shape(image)[:2]
        room = tf.cast(tf.cast(sides, tf.float32) * tf.random.uniform([], 0, 3.0), tf.int32)
        before = tf.cast(tf.cast(room, tf.float32) * tf.random.uniform([2]), tf.int32)
        margins = tf.concat([tf.stack([before, room - before], 1), [[0, 0]]], 0)
        image = tf.pad(image, margins, constant_values=115)
        corners += tf.cast(tf.tile(before[::-1], [2]), tf.float32)
    corners = tf.gather(corners, [1, 0, 3, 2], axis=1)
    scale = tf.cast(tf.tile(tf.shape(image)[:2], [2]), tf.float32)
    overlap = tf.gather([0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1], tf.random.uniform([], 0, 7, tf.int32))
    if overlap < 1:
        begin, size, _ = tf.image.sample_distorted_bounding_box(
            tf.shape(image),
            tf.clip_by_value(corners / scale, 0, 1)[None],
            min_object_covered=overlap,
            aspect_ratio_range=(0.5, 2),
            area_range=(0.09, 1),
            max_attempts=40,
            use_image_if_no_bounding_boxes=True,
        )
        image = tf.slice(image, begin, size)
        corners -= tf.cast(tf.tile(begin[:2], [2]), tf.float32)
    limit = tf.cast(tf.tile(tf.shape(image)[:2], [2]), tf.float32)
    corners = tf.clip_by_value(corners, 0, limit)
    corners = tf.boolean_mask(corners, tf.reduce_all(corners[:, 2:] - corners[:, :2] >= 1, 1))
    image = tf.ensure_shape(image, [None, None, 3])
    if tf.random.uniform([]) < 0.5:
        image = tf.image.flip_left_right(image)
        corners = tf.gather(corners, [0, 3, 2, 1], axis=1) * [1, -1, 1, -1] + limit * [0, 1, 0, 1]
    return _distort(tf.image.convert_image_dtype(image, tf.float32)), corners


def _distort(image: Tensor) -> Tensor:
    if tf.random.uniform([]) < 0.5:
        image *= tf.random.uniform([], 0.875, 1.125)
    if tf.random.uniform([]) < 0.5:
        image = tf.image.random_contrast(image, 0.5, 1.5)
    if tf.random.uniform([]) < 0.5:
        image = tf.image.random_saturation(image, 0.5, 1.5)
    if tf.random.uniform([]) < 0.5:
        image = tf.image.random_hue(image, 0.05)
    if tf.random.uniform([]) < 0.5:
        image = tf.gather(image, tf.random.shuffle([0, 1, 2]), axis=2)
    return tf.clip_by_value(image, 0, 1)
