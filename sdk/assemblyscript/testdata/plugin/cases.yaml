version: 1
assets: {vocabulary: vocabulary.txt}
cases:
  - {name: defaults, operator: show, params: {count: 3}, input: {text: ""}, output: {text: "3 -0.5 false a - 1,2  x"}}
  - name: every type of parameter
    operator: show
    params: {count: 255, scale: 1, loud: true, mode: b, note: é, window_sizes: 4, weights: [0.25, 2], words: [y, z]}
    input: {text: ""}
    output: {text: "255 1.0 true b é 4 0.25,2.0 y,z"}
  - {name: required, operator: show, input: {text: ""}, error: parameter count is required}
  - {name: too wide, operator: show, params: {count: 256}, input: {text: ""}, error: "count is 256, which does not fit u8"}
  - {name: bounds, operator: show, params: {count: 1, scale: -2}, input: {text: ""}, error: at least -1}
  - {name: choices, operator: show, params: {count: 1, mode: c}, input: {text: ""}, error: parameter mode}

  - {name: asset, operator: tokenize, input: {text: b a}, output: {text: b a, tokens: {int32: [1, 0], role: tokens}}}
  - {name: fail, operator: tokenize, input: {text: b c d}, error: unknown word c}

  - {name: keeps, operator: positive, input: {label: 1}, dropped: false}
  - {name: drops, operator: positive, input: {label: 0}, dropped: true}
  - {name: splits, operator: words, input: {text: é ✓, label: 1}, children: [{text: é, label: 1}, {text: ✓, label: 1}]}
  - name: children with two fields
    operator: two_views
    input: {image: {uint8: [[[4]]]}}
    children: [{image: {uint8: [[[4]]]}, view: 0}, {image: {uint8: [[[4]]]}, view: 1}]
  - {name: whole samples, operator: with_extra, input: {x: 1}, children: [{x: 1}, {flags: {bool: [true, false]}}]}
  - {name: no children, operator: words, input: {text: ""}, children: []}

  - name: two fields in place
    operator: blank
    input: {image: {uint8: 0, shape: [2, 2, 2]}, mask: {float32: [0, 0, 0]}}
    output: {image: {uint8: [[[0, 0], [0, 0]], [[7, 7], [0, 0]]]}, mask: {float32: [0, 0.5, 0.5]}}
  - name: a table of levels
    operator: double
    input: {image: {uint8: [0, 1, 2, 3, 4, 5, 6, 127, 128], shape: [1, 3, 3]}}
    output: {image: {uint8: [0, 2, 4, 6, 8, 10, 12, 254, 255], shape: [1, 3, 3]}}
  - name: a new image
    operator: random_row
    input: {image: {uint8: 5, shape: [3, 2, 3]}}
    output: {image: {uint8: 5, shape: [1, 2, 3], role: image}}
  - name: the whole sample
    operator: rename
    input: {key: k, image: {uint8: [[[1]]]}, names: [a, b]}
    output: {image: {uint8: [[[1]]]}, copy: {uint8: [[[1]]]}, title: "k:a+b"}
  - {name: a missing field, operator: rename, input: {label: 1}, error: 'no field "image"; it has: label'}
  - {name: another type, operator: rename, input: {image: x}, error: "the field is a string, not a tensor of u8"}
  - {name: bfloat16, operator: widen, input: {data: {bfloat16: [[1.5, -3]]}}, output: {data: {float32: [[1.5, -3]]}}}
  - {name: a batch, operator: lengths, input: {text: [a, bcd]}, output: {lengths: {int32: [1, 3]}}}

  - {name: throw, operator: crash, input: {image: &pixel {uint8: [[[1]]]}, other: *pixel, how: throw}, error: "index.ts:109: thrown é"}
  - {name: index, operator: crash, input: {image: *pixel, other: *pixel, how: index}, error: "index.ts:111: index 1 is out of range"}
  - {name: read-only, operator: crash, input: {image: *pixel, other: *pixel, how: write}, error: "index.ts:113: this tensor is read-only"}
  - {name: assert, operator: crash, input: {image: *pixel, other: *pixel, how: assert}, error: "index.ts:114: assertion failed"}

  - name: an optional field in place
    operator: clear
    input: {image: {uint8: [[[4]]]}, mask: {uint8: [[5]]}}
    output: {image: {uint8: [[[0]]]}, mask: {uint8: [[0]]}}
  - {name: and without it, operator: clear, input: {image: {uint8: [[[4]]]}}, output: {image: {uint8: [[[0]]]}}}

  - name: new boxes and masks
    operator: remake
    input: {boxes: {float32: [[1, 2, 3, 4], [5, 6, 7, 8]]}, masks: {uint8: [[1]]}}
    output: {boxes: {float32: [[5, 6, 7, 8]]}, masks: {uint8: [[0, 0, 0]]}}
