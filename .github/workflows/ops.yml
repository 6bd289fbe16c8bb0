name: ops
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    env:
      BASE: ${{ github.event.pull_request.base.sha }}
      XDG_CACHE_HOME: ${{ github.workspace }}/.cache
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache/restore@v4
        id: cache
        with:
          path: .cache/vyre
          key: vyre-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: vyre-
      - run: sudo apt-get update && sudo apt-get install -y mesa-vulkan-drivers libvulkan1
      - run: make check
      - name: Summarise what the pull request changes
        run: .venv/bin/vyre changes "$BASE" >> "$GITHUB_STEP_SUMMARY"
      - name: Check that the shaders are standard WGSL
        run: make dawn && .venv/bin/pytest -q tests/codegen/test_standard_wgsl.py
      - name: Run the pipeline on the ops that the pull request changes
        # A change to the compiler shows in the shaders. One to the harness concerns every op.
        run: |
          if git diff --quiet "$BASE...HEAD" -- conform ':!conform/vyre_conform/answer_keys'; then
            git diff -z --name-only --diff-filter=d "$BASE...HEAD" -- 'generated/*.wgsl' |
              xargs -0 .venv/bin/vyre check --backend wgpu --changed --base "$BASE"
          else
            .venv/bin/vyre check --backend wgpu
          fi
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: .cache/vyre
          key: ${{ steps.cache.outputs.cache-primary-key }}
