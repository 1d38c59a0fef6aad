# A recipe for action recognition: 16 frames at stride 4, with one crop and one flip for all of them.
# It needs FFmpeg, and a folder for each class under the path below.
version: 1
seed: 42
source:
  video_folder: {path: data/videos}
steps:
  - shuffle
  - video.decode: {frames: 16, stride: 4, start: random}
  - image.random_resized_crop: {size: 224}
  - image.random_flip
  - image.to_float
  - image.normalize: {mean: [0.45, 0.45, 0.45], std: [0.225, 0.225, 0.225]}
  - image.channels_first
  - batch: {size: 8}
