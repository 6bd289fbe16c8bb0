# Local hooks, run from the environment that `make hooks` sets up, so they need no network.
repos:
  - repo: local
    hooks:
      - id: vyre-generate
        name: regenerate from the specs, and fail on drift
        entry: .venv/bin/vyre generate --staged
        language: system
        always_run: true
        pass_filenames: false
      - id: vyre-check
        name: hold the changed ops to their references, goldens, laws and mutants
        entry: .venv/bin/vyre check --changed
        language: system
        files: ^(specs|goldens|conform/vyre_conform/answer_keys)/
        always_run: true
        require_serial: true
      - id: vyre-append-only
        name: nothing that was released has changed
        entry: .venv/bin/vyre append-only
        language: system
        always_run: true
        pass_filenames: false
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types: [python]
