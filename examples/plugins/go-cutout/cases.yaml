version: 1
cases:
  - name: blanks the only pixel
    input: {image: {uint8: [[[9, 9, 9]]]}}
    output: {image: {uint8: [[[0, 0, 0]]]}}
