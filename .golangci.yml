version: "2"

run:
  build-tags: [interop]
  relative-path-mode: gomod

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [ingestd]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam]
  exclusions:
    rules:
      # Code that must know how a Close went does not defer it.
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\('
      - linters: [errcheck]
        path: _test\.go$
        text: '\.Close` is not checked'
      - linters: [unparam]
        path: _test\.go$
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: errorf
        - name: exported
          arguments: [disableStutteringCheck]
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: redefines-builtin-id
        - name: superfluous-else
        - name: time-naming
        - name: unexported-return
        - name: unreachable-code
        - name: var-declaration
        - name: var-naming
    depguard:
      # The layers, from the top. Each may import itself, those below it, and internal/base.
      rules:
        pipeline:
          list-mode: lax
          files: ["${base-path}/pipeline/**", "!$test"]
          deny:
            - {pkg: ingestd/cmd, desc: imports point down}
        internal:
          list-mode: lax
          files: ["${base-path}/internal/**", "!${base-path}/internal/testkit/**", "!$test"]
          deny:
            - {pkg: ingestd/cmd, desc: imports point down}
            - {pkg: ingestd/pipeline, desc: imports point down}
        commit:
          list-mode: lax
          files: ["${base-path}/commit/**", "!$test"]
          allow: [ingestd/commit, ingestd/writer, ingestd/scan, ingestd/catalog, ingestd/table, ingestd/checkpoint, ingestd/partitions, ingestd/sidecar, ingestd/format, ingestd/sources, ingestd/record, ingestd/fileio, ingestd/internal/base, ingestd/internal/testkit]
          deny: &upward [{pkg: ingestd/, desc: imports point down}]
        writer:
          list-mode: lax
          files: ["${base-path}/writer/**", "!$test"]
          allow: [ingestd/writer, ingestd/scan, ingestd/catalog, ingestd/table, ingestd/checkpoint, ingestd/partitions, ingestd/sidecar, ingestd/format, ingestd/sources, ingestd/record, ingestd/fileio, ingestd/internal/base, ingestd/internal/testkit]
          deny: *upward
        scan:
          list-mode: lax
          files: ["${base-path}/scan/**", "!$test"]
          allow: [ingestd/scan, ingestd/catalog, ingestd/table, ingestd/checkpoint, ingestd/partitions, ingestd/sidecar, ingestd/format, ingestd/sources, ingestd/record, ingestd/fileio, ingestd/internal/base, ingestd/internal/testkit]
          deny: *upward
        catalog:
          list-mode: lax
          files: ["${base-path}/catalog/**", "!$test"]
          allow: [ingestd/catalog, ingestd/internal/restwire, ingestd/table, ingestd/checkpoint, ingestd/partitions, ingestd/sidecar, ingestd/format, ingestd/sources, ingestd/record, ingestd/fileio, ingestd/internal/base, ingestd/internal/testkit]
          deny: *upward
        table:
          list-mode: lax
          files: ["${base-path}/table/**", "!$test"]
          allow: [ingestd/table, ingestd/checkpoint, ingestd/partitions, ingestd/sidecar, ingestd/format, ingestd/sources, ingestd/record, ingestd/fileio, ingestd/internal/base, ingestd/internal/testkit]
          deny: *upward
        checkpoint:
          list-mode: lax
          files: ["${base-path}/checkpoint/**", "!$test"]
          allow: [ingestd/checkpoint, ingestd/partitions, ingestd/sidecar, ingestd/format, ingestd/sources, ingestd/record, ingestd/fileio, ingestd/internal/base, ingestd/internal/testkit]
          deny: *upward
        partitions:
          list-mode: lax
          files: ["${base-path}/partitions/**", "!$test"]
          allow: [ingestd/partitions, ingestd/sidecar, ingestd/format, ingestd/sources, ingestd/record, ingestd/fileio, ingestd/internal/base, ingestd/internal/testkit]
          deny: *upward
        sidecar:
          list-mode: lax
          files: ["${base-path}/sidecar/**", "!$test"]
          allow: [ingestd/sidecar, ingestd/format, ingestd/sources, ingestd/record, ingestd/fileio, ingestd/internal/base, ingestd/internal/testkit]
          deny: *upward
        format:
          list-mode: lax
          files: ["${base-path}/format/**", "!$test"]
          allow: [ingestd/format, ingestd/sources, ingestd/record, ingestd/fileio, ingestd/internal/base, ingestd/internal/testkit]
          deny: *upward
        sources:
          list-mode: lax
          files: ["${base-path}/sources/**", "!$test"]
          allow: [ingestd/sources, ingestd/record, ingestd/fileio, ingestd/internal/base, ingestd/internal/testkit]
          deny: *upward
        format-root:
          list-mode: lax
          files: ["${base-path}/format/*.go", "!$test"]
          allow: [ingestd/sources, ingestd/record, ingestd/fileio]
          deny: *upward
        fileio:
          list-mode: lax
          files: ["${base-path}/fileio/**", "!$test"]
          allow: [ingestd/fileio, ingestd/internal/base, ingestd/internal/testkit]
          deny: *upward
        record:
          list-mode: lax
          files: ["${base-path}/record/**", "!$test"]
          allow: [ingestd/record]
          deny: *upward
        base:
          list-mode: lax
          files: ["${base-path}/internal/base/**", "!$test"]
          allow: [ingestd/record, ingestd/internal/base]
          deny: *upward
        test-support:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - "!${base-path}/interop/**"
            - "!${base-path}/loadtest/**"
            - "!${base-path}/internal/testkit/**"
            - "!**/*test/*.go"
          deny:
            - {pkg: ingestd/internal/testkit, desc: only tests use test support}
            - {pkg: ingestd/interop, desc: only tests use test support}
