version: 1
cases:
  - name: a ratio of 1 covers the image
    params: {period: 3, ratio: 1, fill: 9}
    input: {image: {uint8: 200, shape: [5, 7, 3]}}
    output: {image: {uint8: 9, shape: [5, 7, 3]}}
  - name: a ratio of 0 covers nothing
    params: {ratio: 0}
    input: {image: {uint8: 200, shape: [5, 7, 3]}}
    output: {image: {uint8: 200, shape: [5, 7, 3]}}
  - name: one pixel in four
    params: {period: 2}
    input: {image: {uint8: 1, shape: [2, 4, 1]}}
    output: {image: {uint8: [0, 1, 0, 1, 1, 1, 1, 1], shape: [2, 4, 1]}}
