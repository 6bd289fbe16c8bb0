# For any repository. docs/gitleaks.md shows how to use it.
- id: vyre-scan
  name: find secrets in the staged files
  entry: vyre scan --staged --redact --cache-rules --backend cpu
  args: [--rules, .gitleaks.toml, --]
  language: python
  # Git says what is staged. The names make --all-files and the pre-push stage scan those files too.
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  require_serial: true

# For a repository that holds a pack. docs/cli.md shows how to use them.
- id: vyre-generate
  name: regenerate from the specs, and fail on drift
  entry: vyre generate --staged
  args: [--specs, specs, --out, my_ops]
  language: python
  always_run: true
  pass_filenames: false
- id: vyre-check
  name: hold the changed ops to their references, goldens, laws and mutants
  entry: vyre check --changed
  args: [--specs, specs]
  language: python
  # The names make --all-files check every op. pre-commit names no deleted file, so it always runs.
  files: (^|/)(spec\.toml$|(helpers|domains|references|goldens|rules)/)
  always_run: true
  require_serial: true
- id: vyre-append-only
  name: nothing that was released has changed
  entry: vyre append-only
  args: [--specs, specs]
  language: python
  always_run: true
  pass_filenames: false
