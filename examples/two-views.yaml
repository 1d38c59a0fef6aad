# Two views of each image for contrastive learning, in the fields image_0 and image_1.
# Each image is decoded once. `make demo` links the images.
version: 1
seed: 42
source:
  image_folder: {path: ../build/demo/images}
steps:
  - shuffle
  - image.decode
  - views:
      count: 2
      steps:
        - image.random_resized_crop: {size: 224}
        - image.random_flip
        - random_apply:
            p: 0.8
            steps:
              - image.color_jitter: {brightness: 0.8, contrast: 0.8, saturation: 0.8, hue: 0.2}
        - image.random_grayscale: {p: 0.2}
        - random_apply:
            p: 0.5
            steps:
              - image.gaussian_blur: {kernel_size: 23}
        - image.to_float
        - image.normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
        - image.channels_first
  - batch: {size: 64}
