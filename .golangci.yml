version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gochecknoinits
    - misspell
    - nolintlint
    - unconvert
    - wastedassign
  settings:
    errorlint:
      # Sentinels such as io.EOF are compared directly, and %v hides a cause on purpose.
      comparison: false
      errorf: false
    nolintlint:
      allow-unused: true
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point one way: cmd, service, engine, core, plan, pipeline, op, record.
      # Tests may import any layer.
      rules:
        record:
          list-mode: lax
          files: ["${base-path}/core/record/**", "!$test"]
          allow:
            - github.com/cedar-engine/cedar-engine/core/record
          deny:
            - pkg: github.com/cedar-engine/cedar-engine
              desc: record is the bottom layer
        storage:
          list-mode: lax
          files: ["${base-path}/core/storage/**", "!$test"]
          allow:
            - github.com/cedar-engine/cedar-engine/core/op
            - github.com/cedar-engine/cedar-engine/core/record
            - github.com/cedar-engine/cedar-engine/core/storage
            - github.com/cedar-engine/cedar-engine/internal/roots
          deny:
            - pkg: github.com/cedar-engine/cedar-engine
              desc: storage uses only op and record
        op:
          list-mode: lax
          files: ["${base-path}/core/op/**", "!$test"]
          allow:
            - github.com/cedar-engine/cedar-engine/core/op
            - github.com/cedar-engine/cedar-engine/core/record
          deny:
            - pkg: github.com/cedar-engine/cedar-engine
              desc: op uses only record
        pipeline:
          list-mode: lax
          files: ["${base-path}/core/pipeline/**", "!$test"]
          allow:
            - github.com/cedar-engine/cedar-engine/core/op
            - github.com/cedar-engine/cedar-engine/core/record
            - github.com/cedar-engine/cedar-engine/core/storage
            - github.com/cedar-engine/cedar-engine/core/pipeline
          deny:
            - pkg: github.com/cedar-engine/cedar-engine
              desc: pipeline uses only op, record and storage
        plan:
          list-mode: lax
          files: ["${base-path}/core/plan/**", "!$test"]
          allow:
            - github.com/cedar-engine/cedar-engine/core/op
            - github.com/cedar-engine/cedar-engine/core/record
            - github.com/cedar-engine/cedar-engine/core/storage
            - github.com/cedar-engine/cedar-engine/core/pipeline
            - github.com/cedar-engine/cedar-engine/core/plan
            - github.com/cedar-engine/cedar-engine/internal/advice
            - github.com/cedar-engine/cedar-engine/internal/members
            - github.com/cedar-engine/cedar-engine/internal/targets
          deny:
            - pkg: github.com/cedar-engine/cedar-engine
              desc: plan uses only pipeline and the layers below it
        core:
          list-mode: lax
          files: ["${base-path}/core/**", "!$test"]
          allow:
            - github.com/cedar-engine/cedar-engine/core
            - github.com/cedar-engine/cedar-engine/internal
          deny:
            - pkg: github.com/cedar-engine/cedar-engine
              desc: core knows operators only through a Catalog
        feed:
          list-mode: lax
          files: ["${base-path}/core/internal/feed/**", "!$test"]
          deny:
            - pkg: github.com/cedar-engine/cedar-engine/core/internal/exec
              desc: feed says which sample comes when, and knows nothing of who computes it
            - pkg: github.com/cedar-engine/cedar-engine/core/internal/fleet
              desc: feed says which sample comes when, and knows nothing of who computes it
        exec:
          list-mode: lax
          files: ["${base-path}/core/internal/exec/**", "!$test"]
          deny:
            - pkg: github.com/cedar-engine/cedar-engine/core/internal/fleet
              desc: the fleet takes tasks from an exec.Remote, and exec knows nothing else of it
        wasmhost:
          list-mode: lax
          files: ["${base-path}/wasmhost/**", "!$test"]
          allow:
            - github.com/cedar-engine/cedar-engine/core/op
            - github.com/cedar-engine/cedar-engine/core/record
            - github.com/cedar-engine/cedar-engine/core/storage
            - github.com/cedar-engine/cedar-engine/wasmhost
          deny:
            - pkg: github.com/cedar-engine/cedar-engine
              desc: wasmhost uses only op, record and storage
        plugins:
          list-mode: lax
          files: ["${base-path}/plugins/**", "!${base-path}/plugins/plugintest/**", "!$test"]
          allow:
            - github.com/cedar-engine/cedar-engine/core/op
            - github.com/cedar-engine/cedar-engine/core/record
            - github.com/cedar-engine/cedar-engine/core/storage
            - github.com/cedar-engine/cedar-engine/plugins
            - github.com/cedar-engine/cedar-engine/internal
          deny:
            - pkg: github.com/cedar-engine/cedar-engine
              desc: plugins use only op, record and storage, and hidden packages that rest on those alone
        leaves:
          list-mode: lax
          files: ["${base-path}/internal/**", "!$test"]
          allow:
            - github.com/cedar-engine/cedar-engine/core/op
            - github.com/cedar-engine/cedar-engine/core/record
            - github.com/cedar-engine/cedar-engine/core/storage
            - github.com/cedar-engine/cedar-engine/internal
          deny:
            - pkg: github.com/cedar-engine/cedar-engine
              desc: any layer may import internal, so it uses only op, record and storage
        sdk:
          list-mode: lax
          files: ["${base-path}/sdk/**", "!$test"]
          allow:
            - github.com/cedar-engine/cedar-engine/core/op
            - github.com/cedar-engine/cedar-engine/core/record
            - github.com/cedar-engine/cedar-engine/internal/pluginrpc
            - github.com/cedar-engine/cedar-engine/sdk
          deny:
            - pkg: github.com/cedar-engine/cedar-engine
              desc: an SDK must not pull in the engine
        registry:
          list-mode: lax
          files: ["${base-path}/registry/**", "!$test"]
          allow:
            - github.com/cedar-engine/cedar-engine/registry
            - github.com/cedar-engine/cedar-engine/internal/atomicfile
            - github.com/cedar-engine/cedar-engine/internal/filelock
            - github.com/cedar-engine/cedar-engine/internal/printable
          deny:
            - pkg: github.com/cedar-engine/cedar-engine
              desc: registry knows bytes and digests, not the engine
        engine:
          list-mode: lax
          files: ["${base-path}/engine/**", "!$test"]
          deny:
            - pkg: github.com/cedar-engine/cedar-engine/service
              desc: the service is built on the engine, not the reverse
  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
