version: 1
cases:
  - name: blanks the only pixel
    operator: cutout
    params: {size: 1}
    seed: 3
    input: {image: {uint8: [[[9, 9, 9]]]}}
    output: {image: {uint8: 0, shape: [1, 1, 3]}}
  - name: keeps the size
    input: {image: {image_file: data/class0/0.png}}
    output: {image: {uint8: any, shape: [8, 8, 3]}}
  - name: refuses floats
    input: {image: {float32: 0.5, shape: [2, 2, 3]}}
    error: u8
