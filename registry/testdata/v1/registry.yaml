version: 1
trust:
  acme: [test.pub]
allow: [sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855]
hosts:
  localhost:5000: {ca: ca.pem, plain_http: false, timeout: 10s}
max_size: 1MiB
