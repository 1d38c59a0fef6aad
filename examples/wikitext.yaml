# WikiText for GPT-2: each line is cut to 254 tokens, gets a start and an end token, and is embedded.
# Put wiki.txt, GPT-2's tokenizer.json and a table of 50257 x 764 floats at the paths below.
version: 1
seed: 42
source:
  lines: {path: ../build/wikitext/wiki.txt}
steps:
  - shuffle
  - text.tokenize:
      path: ../build/wikitext/tokenizer.json
      start: <|endoftext|>
      end: <|endoftext|>
      max_length: 256
      # With one length, the lookup writes straight into the batch.
      pad_to: 256
      pad_token: <|endoftext|>
      mask: attention_mask
  - text.embed: {path: ../build/wikitext/embeddings.npy}
  - select: {fields: [embeddings, attention_mask]}
  - batch: {size: 32}
