# The SSD detector's augmentations, as in the cedar paper. Point `path` at your COCO annotations.
version: 1
seed: 42
source:
  coco: {path: coco/annotations/instances_train2017.json}
steps:
  - shuffle
  - select: [image, boxes, labels]
  - image.decode
  - image.random_zoom_out: {fill: [123, 117, 104]}
  - image.random_iou_crop
  - image.sanitize_boxes
  - image.random_flip
  - image.photometric_distort
  - image.to_float
  - image.channels_first
  # Sizes and numbers of boxes vary, so each field is a list, as torchvision's detectors take them.
  - batch: {size: 8, fields: {image: list, boxes: list, labels: list}}
