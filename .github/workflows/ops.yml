name: ops
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: sudo apt-get update && sudo apt-get install -y mesa-vulkan-drivers libvulkan1
      - run: make check
      - name: Check that the shaders are standard WGSL
        run: make dawn && .venv/bin/pytest -q tests/codegen/test_standard_wgsl.py
      - name: Run the pipeline on the ops that the pull request changes
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        # The generated modules are named by id and version, and import the helpers that they use.
        run: |
          changed=$(git diff --name-only --diff-filter=d "$BASE...HEAD" -- generated/vyre_ops)
          for helper in $(echo "$changed" | sed -nE 's|.*/_helpers/(.*)\.py$|\1|p'); do
            changed+=$'\n'$(grep -rlF --include='*.py' "_helpers.$helper " generated/vyre_ops || true)
          done
          ops=$(echo "$changed" |
            sed -nE 's|^generated/vyre_ops/(.*)/_(.*)_v([0-9]+)\.[a-z]+$|\1/\2@\3|p' | tr / . | sort -u)
          git diff --quiet "$BASE...HEAD" -- conform goldens || ops='*'
          [ -z "$ops" ] || echo "$ops" | xargs .venv/bin/vyre check --backend wgpu
