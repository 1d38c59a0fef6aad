version: 1
cases:
  - name: inverts each value
    input: {image: {uint8: [[[0, 100, 255]]]}}
    output: {image: {uint8: [[[255, 155, 0]]]}}
