# A click log for a recommendation model, with Criteo's columns: label, the counts I1 to I13 and the
# categories C1 to C26, and a list of ids called history. Put its Parquet files at the path below.
version: 1
seed: 42
source:
  parquet: {path: ../build/dlrm/clicks}
steps:
  - shuffle
  - fill_null: {value: 0, fields: "I*"}
  - clip: {min: 0, fields: "I*"}
  - log1p: {fields: "I*"}
  - stack: {fields: "I*", to: dense, dtype: float32}
  - hash_bucket: {buckets: 1000000, fields: ["C*", history]}
  - stack: {fields: "C*", to: sparse}
  - batch: {size: 4096, fields: {history: jagged}}
