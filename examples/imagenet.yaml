# The ImageNet training recipe, with a cutout that is compiled from Rust to Wasm.
# `make demo` builds the plugin, links the images to the path below, and runs this file.
version: 1
seed: 42
plugins:
  aug: plugins/rust-cutout/plugin.wasm
source:
  image_folder: {path: ../build/demo/images}
steps:
  - shuffle
  - image.decode
  - image.random_resized_crop: {size: 224}
  - image.random_flip
  - aug.cutout: {size: 32}
  - image.to_float
  - image.normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  - image.channels_first
  - batch: {size: 64}
