version: 1
cases:
  - name: inverts from the threshold up
    input: {image: {uint8: [[[127, 128, 255]]]}}
    output: {image: {uint8: [[[127, 127, 0]]]}}
