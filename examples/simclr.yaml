# SimCLR's augmentations as the cedar paper writes them: in the natural order, with leave to change it.
# `cedar-engine explain` shows the order that the optimizer picks. `make demo` links the images.
version: 1
seed: 42
source:
  image_folder: {path: ../build/demo/images}
steps:
  - shuffle
  - image.decode
  - image.to_float
  - any_order:
      - image.random_resized_crop: {size: 244}
      - image.random_flip: {}
        after: [image.random_resized_crop]
      - image.color_jitter: {brightness: 0.1, contrast: 0.1, saturation: 0.1, hue: 0.1}
      - image.grayscale
      - image.gaussian_blur: {kernel_size: 11}
  - image.normalize: {mean: [0.449], std: [0.226]}
  - image.channels_first
  - batch: {size: 64}
