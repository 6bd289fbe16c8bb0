# For a repository that holds a pack. docs/cli.md shows how to use them.
- id: vyre-generate
  name: regenerate from the specs, and fail on drift
  entry: vyre generate --staged
  args: [--specs, specs, --out, my_ops]
  language: python
  always_run: true
  pass_filenames: false
- id: vyre-check
  name: hold the ops to their references, goldens, laws and mutants
  entry: vyre check
  args: [--specs, specs]
  language: python
  files: (^|/)(specs|references|goldens|rules)/
  pass_filenames: false
- id: vyre-append-only
  name: nothing that was released has changed
  entry: vyre append-only
  args: [--specs, specs]
  language: python
  always_run: true
  pass_filenames: false
