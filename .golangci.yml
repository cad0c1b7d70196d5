version: "2"

run:
  allow-serial-runners: true
  build-tags: [system, crashpoints, planted]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - forbidigo
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    misspell:
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: pure code is handed its time
    # Imports point one way; docs/architecture.md gives the reasons.
    depguard:
      rules:
        rpc:
          files: ["**/rpc/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/plyard/plyard, desc: rpc imports nothing else of ours }
          allow: [github.com/plyard/plyard/rpc]
        rpc-tests:
          files: ["**/rpc/**_test.go"]
          list-mode: lax
          deny:
            - { pkg: github.com/plyard/plyard, desc: rpc imports nothing else of ours }
          allow: [github.com/plyard/plyard/rpc, github.com/plyard/plyard/chaos/s3test]
        pure:
          files: ["**/fsm/**", "**/rm/scheduler/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/plyard/plyard, desc: "pure code sees only messages, value types and the state" }
            - { pkg: math/rand, desc: pure code has no randomness }
            - { pkg: crypto/rand, desc: pure code has no randomness }
            - { pkg: os, desc: pure code does no I/O }
            - { pkg: net, desc: pure code does no I/O }
          allow:
            - github.com/plyard/plyard/fsm
            - github.com/plyard/plyard/rm/scheduler
            - github.com/plyard/plyard/rpc/constraint
            - github.com/plyard/plyard/rpc/ids
            - github.com/plyard/plyard/rpc/limits
            - github.com/plyard/plyard/rpc/plyardv1
            - github.com/plyard/plyard/rpc/resources
        deciders:
          files: ["**/rm/admission/**", "**/rm/liveness/**", "**/rm/steps/**", "**/nm/reconcile/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: math/rand, desc: pure code has no randomness }
            - { pkg: crypto/rand, desc: pure code has no randomness }
            - { pkg: os, desc: pure code does no I/O }
            - { pkg: net, desc: pure code does no I/O }
        fsm:
          files: ["**/fsm/**"]
          list-mode: lax
          deny:
            - { pkg: github.com/plyard/plyard/rm, desc: the state does not know who uses it }
        nm:
          files: ["**/nm/**"]
          list-mode: lax
          deny:
            - { pkg: github.com/plyard/plyard/rm, desc: a NodeManager knows the ResourceManager only through rpc }
            - { pkg: github.com/plyard/plyard/fsm, desc: a NodeManager knows the state only through rpc }
        apps:
          files: ["**/cmd/internal/apps/**"]
          list-mode: lax
          deny:
            - { pkg: github.com/plyard/plyard, desc: built-in masters prove that the public API is enough }
          allow: [github.com/plyard/plyard/rpc, github.com/plyard/plyard/cmd/internal/apps, github.com/plyard/plyard/chaos/crashpoint]
        cmd:
          files: ["!**/cmd/**"]
          list-mode: lax
          deny:
            - { pkg: github.com/plyard/plyard/cmd, desc: nothing imports cmd }
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: ^(fsm|rm/scheduler|rm/liveness|rm/steps|rm/admission|nm/reconcile)/

formatters:
  enable: [gofmt, goimports]
