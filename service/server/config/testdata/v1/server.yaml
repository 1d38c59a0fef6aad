# Version 1 of the format. Never change this file: every later engine must read it.
version: 1
listen: 127.0.0.1:7443
tls: {cert: cert.pem, key: key.pem}
state: state
cgroup: "off"

limits: {message: 1MiB, upload: 2MiB, requests_per_second: 3, connections: 4}
timeouts: {abandoned: 5m, idle: 0s, drain: 7s}

operator:
  tokens:
    - sha256: 06e55b633481f7bb072957eabcf110c972e86691c3cfedabe088024bffe42f23 # of "operator"

tenants:
  # The largest team.
  vision:
    tokens:
      - sha256: 2bd806c97f0e00af1a1fc3328fa763a9269723c8db8fac4f93af71db186d6e90
        note: alice
        expires: 2030-01-31T12:00:00Z
    weight: 3
    quota: {memory: 8GiB, cache: 0, disk: 1GB, pipelines: 2, threads: 500}
    roots: [data/vision, data/shared]
    s3:
      - {prefix: "s3://bucket/vision/", endpoint: "http://127.0.0.1:9000", region: north, access_key_id: id, secret_access_key: secret, session_token: session}
      - {prefix: "s3://other/", credentials_file: aws-credentials, profile: vision}
    urls: ["https://data.example.com/open/"]
    registries:
      - {prefix: "oci://registry.example.com/acme", keys: [acme.pub], username: reader, password: word, ca: acme.pub, plain_http: true}
    registry_only: true
    plugins:
      aug: {command: [venv/python, -m, aug], read: [venv], env: {MODE: fast}}
    workers:
      - {address: "127.0.0.1:7400", token: pool, ca: acme.pub}

  speech:
    roots: data/shared # One value stands for a list.
