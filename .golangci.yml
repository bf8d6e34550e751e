version: "2"

run:
  tests: true
  build-tags: [images, vitess]
  allow-serial-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - forbidigo
    - gochecknoinits
    - gocritic
    - godox
    - gosec
    - intrange
    - makezero
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - rowserrcheck
    - testifylint
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    forbidigo:
      forbid:
        - pattern: ^[tbf]\.Skip(f|Now)?$
          msg: a test that lacks something fails and says what
    gosec:
      excludes:
        - G104 # errcheck does this
        - G115 # flags every narrowing conversion, and Thrift counts are int32
        - G304 # operators name the files that we read
        - G703 # the same, found by following a variable
    testifylint:
      disable:
        - float-compare # counters are whole numbers
        - require-error
  exclusions:
    generated: lax
    presets:
      - std-error-handling
    paths:
      - kitex_gen/.*/k-consts\.go$ # generated, but with no header that says so
    rules:
      - path: _test\.go
        linters: [gosec]
      - path: rmq-api/(tx_watch|database_sql)\.go # they only pass statements on
        text: G701

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/reliable-message/rmq
  exclusions:
    generated: lax

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
