version: 1
cases:
  - name: collapses white space
    input: {text: "  One\t two\u00a0\r\nthree "}
    output: {text: one two three}
  - name: makes punctuation plain
    params: {lowercase: false}
    input: {text: "“It’s 3–4”"}
    output: {text: "\"It's 3-4\""}
  - name: drops invisible characters, and keeps other scripts
    input: {text: "\ufeffÉ\u00adcole \u200b Ωμέγα 🙂"}
    output: {text: école ωμέγα 🙂}
  - name: takes an empty text
    input: {text: ""}
    output: {text: ""}
