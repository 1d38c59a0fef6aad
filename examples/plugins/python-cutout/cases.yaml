version: 1
cases:
  - name: blanks the only pixel
    operator: cutout
    input: {image: {uint8: [[[9, 9, 9]]]}}
    output: {image: {uint8: [[[0, 0, 0]]]}}
  - {name: keeps three words, operator: has_words, input: {text: one two three}, dropped: false}
  - {name: drops two, operator: has_words, input: {text: one two}, dropped: true}
