version: 1
source:
  jsonl: {path: rows.jsonl}
steps:
  - shuffle
  - text.tokenize: {path: tokenizer.json}
  - pack: {length: 7}
  - batch: {size: 1}
