version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    misspell:
      ignore-rules:
        - adress # the typo that error messages are tested with
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
