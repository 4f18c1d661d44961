version: "2"
run:
  timeout: 10m
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nolintlint, unconvert, usetesting]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    staticcheck:
      checks: [all, -ST1003, -ST1005, -QF1001, -QF1008] # ST1005: errors for the model are whole sentences
    depguard:
      rules:
        pure:
          files: ["**/policy/*.go", "**/internal/tools/*.go", "**/internal/agent/loop/*.go", "!$test"]
          deny:
            - { pkg: "os$", desc: effects belong to the gate }
            - { pkg: os/exec, desc: effects belong to the gate }
            - { pkg: "net$", desc: effects belong to the gate }
            - { pkg: net/http, desc: effects belong to the gate }
            - { pkg: syscall, desc: effects belong to the gate }
        vendor-sdks:
          files: ["$all", "!**/model/**"]
          deny:
            - { pkg: github.com/anthropics, desc: only the model adapters import vendor SDKs }
            - { pkg: github.com/openai, desc: only the model adapters import vendor SDKs }
            - { pkg: google.golang.org/genai, desc: only the model adapters import vendor SDKs }
        adapters:
          files: ["$all", "!**/model/**", "!**/cmd/belay/*.go", "!**/examples/**"]
          deny:
            - { pkg: github.com/belay/belay/model/anthropic, desc: main hands the providers in }
            - { pkg: github.com/belay/belay/model/openai, desc: main hands the providers in }
            - { pkg: github.com/belay/belay/model/gemini, desc: main hands the providers in }
            - { pkg: github.com/belay/belay/model/providers, desc: main hands the providers in }
        front-ends:
          files: ["**/internal/ui/**"]
          deny:
            - { pkg: github.com/belay/belay/internal/gate, desc: front ends consume the SDK }
            - { pkg: github.com/belay/belay/internal/tools, desc: front ends consume the SDK }
            - { pkg: github.com/belay/belay/internal/agent/loop, desc: front ends consume the SDK }
        templates:
          files: ["$all", "!$test"]
          deny:
            - { pkg: text/template, desc: it adds 8 MB to the binary }
            - { pkg: html/template, desc: it adds 8 MB to the binary }
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
