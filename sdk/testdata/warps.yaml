# Every SDK's test plugin has these operators.
version: 1
cases:
  - name: a quarter turn is anticlockwise, and the targets follow
    operator: rotate
    params: {degrees: [90, 90]}
    input:
      image: {uint8: [[[1], [2]], [[3], [4]]]}
      mask: {uint8: [[1, 0], [0, 0]], role: mask}
      boxes: {float32: [[0, 0, 1, 1]], role: boxes}
      keypoints: {float32: [[0.5, 0.5, 2]], role: keypoints}
    output:
      image: {uint8: [[[2], [4]], [[1], [3]]]}
      mask: {uint8: [[0, 0], [1, 0]]}
      boxes: {float32: [[0, 1, 1, 2]]}
      keypoints: {float32: [[0.5, 1.5, 2]]}
    tolerance: 0.000001
  - name: the engine's own parameters
    operator: rotate
    params: {degrees: [90, 90], interpolation: nearest, fill: 9}
    input: {image: {uint8: [[[1], [2], [3]]]}}
    output: {image: {uint8: [[[9], [2], [9]]]}}
  - name: a random angle, on another field
    operator: rotate
    field: photo
    params: {degrees: [-30, 30]}
    input: {photo: {float32: 0.5, shape: [4, 6, 3]}}
    output: {photo: {float32: any, shape: [4, 6, 3]}}
  # (8, 2) becomes (10, 1), (8, 3), (7, 5), (14, 10), (10, 8), and then that over 1.01.
  - name: each helper adds a move
    operator: tour
    input:
      image: {uint8: 0, shape: [4, 12, 3]}
      keypoints: {float32: [[8, 2]], role: keypoints}
    output:
      image: {uint8: any, shape: [9, 20, 3]}
      keypoints: {float32: [[9.90099, 7.920792]]}
    tolerance: 0.00001

  - name: typed targets, with a mask for each object
    operator: nudge
    input:
      image: &pixel {uint8: [[[1]]]}
      boxes: &boxes {float32: [[1, 2, 3, 4], [5, 6, 7, 8]]}
      masks: &masks {uint8: 0, shape: [2, 1, 3]}
      keypoints: &points {float32: [[[1, 2, 0]], [[3, 4, 2]]]}
    output:
      boxes: {float32: [[2, 2, 3, 6], [6, 6, 7, 10]]}
      masks: {uint8: [[[0, 0, 1]], [[0, 0, 2]]]}
      keypoints: {float32: [[[1, 3, 0]], [[5, 5, 2]]]}
  - name: with no boxes, one mask and no visibility
    operator: nudge
    input:
      image: *pixel
      boxes: {float32: 0, shape: [0, 4]}
      masks: {uint8: 0, shape: [2, 2]}
      keypoints: {float32: [[1, 2], [3, 4]]}
    output:
      boxes: {float32: 0, shape: [0, 4]}
      masks: {uint8: [[0, 1], [0, 0]]}
      keypoints: {float32: [[2, 3], [4, 5]]}
  - name: numbers with another role are no boxes
    operator: nudge
    input: {image: *pixel, boxes: {float32: [[1, 2, 3, 4]], role: box_values}, masks: *masks, keypoints: *points}
    error: lacks the role boxes
