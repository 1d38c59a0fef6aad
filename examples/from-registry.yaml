# Loads the cutout from the local registry. `make publish-examples` puts it there, and `make demo`
# links the images. Then:
#   bin/cedar-engine lock examples/from-registry.yaml
#   bin/cedar-engine run examples/from-registry.yaml --locked
version: 1
seed: 42
plugins:
  aug: examples/rust-cutout:^1.0
source:
  image_folder: {path: ../build/demo/images}
steps:
  - shuffle
  - image.decode
  - image.random_resized_crop: {size: 224}
  - aug.cutout: {size: 32}
  - batch: {size: 64}
