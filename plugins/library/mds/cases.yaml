# mosaicml-streaming 0.13 wrote the files in testdata.
version: 1
cases:
  - name: reads raw and compressed partitions in the order of their index
    path: testdata/parts
    samples:
      - {key: "raw/shard.00000.mds:0", id: 0, text: row 0, meta: {struct: {ids: {int64: [0, 1]}}}, x: {float16: [0, 0.5]}}
      - {key: "raw/shard.00000.mds:1", id: 1, text: row 1}
      - {key: "packed/shard.00000.mds.zstd:0", id: 2, x: {float16: [2, 0.5]}}
  - name: refuses a pickle
    path: testdata/pickled
    error: column "thing" is a pickle
  - name: reads the columns beside a pickle
    path: testdata/pickled
    params: {columns: [id]}
    samples:
      - {id: 0}
