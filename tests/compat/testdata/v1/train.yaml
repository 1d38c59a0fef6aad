version: 1
seed: 5
plugins:
  aug: ./rust.wasm
source:
  image_folder: {path: data}
steps:
  - shuffle
  - image.decode
  - image.random_resized_crop: {size: 6}
  - any_order:
      - image.random_flip
      - aug.cutout: {size: 2}
  - image.to_float
  - image.normalize: {mean: [0.5], std: [0.25]}
  - image.channels_first
  - batch: {size: 2}
