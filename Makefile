PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PACKAGES := lz4 openssh-client mesa-vulkan-drivers libvulkan1 libegl1 libegl-mesa0 libgl1-mesa-dri
DAWN := tests/dawn/node_modules/.package-lock.json
LAVAPIPE := tests/dawn/lavapipe

.PHONY: demo test test-full check lint drift bytecode drivers dawn browser hooks reference

demo: $(INSTALLED)
	$(BIN)/vyre generate
	$(BIN)/python examples/demo.py
	$(BIN)/vyre certify --strength fast --ops "primitive.*"

# Each worker takes a run of neighbouring tests, so that it compiles their programs once.
PYTEST := $(BIN)/pytest -q -n auto --dist worksteal

test: check drivers dawn
	$(PYTEST) --maxprocesses 8

test-full: check drivers dawn browser
	$(PYTEST) --maxprocesses 4 -m "" --hypothesis-profile full

check: bytecode
	@$(MAKE) --no-print-directory -j2 drift lint

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/vyre append-only

# The tests use this cache too, and so find the specs compiled.
drift: $(INSTALLED)
	XDG_CACHE_HOME="$(CURDIR)/.cache" $(BIN)/vyre generate --check

# Where Python is told to write no bytecode, each child process of a test would compile vyre again.
bytecode: $(INSTALLED)
	$(BIN)/python -m compileall -q vyre generated/vyre_ops conform tools

# Mesa's software Vulkan and OpenGL stand in for a GPU, the lz4 tool makes files to read, and
# ssh-keygen signs certificates. Without them those tests skip, or in CI fail.
drivers: $(INSTALLED)
	@if [ "$$($(BIN)/vyre devices | grep -c llvmpipe)" -ge 2 ] && command -v lz4 >/dev/null \
		&& command -v ssh-keygen >/dev/null; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $(PACKAGES) || true; \
	else echo "To run every test, first run: sudo apt-get install $(PACKAGES)"; fi

# Dawn is Chrome's WebGPU. It runs in Node.js, and checks that the shaders are standard WGSL.
# To run them it needs a later lavapipe than Debian 12's. Without these, those tests skip, or in CI fail.
dawn: $(DAWN) $(LAVAPIPE)/lib/libvulkan_lvp.so

$(LAVAPIPE)/lib/libvulkan_lvp.so:
	@if command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --prefix "$(CURDIR)/$(LAVAPIPE)" --channel conda-forge "mesa-lavapipe=26" || true; \
	else echo "To run every test, first install micromamba, which make dawn uses to fetch mesa-lavapipe"; fi

$(DAWN): tests/dawn/package.json tests/dawn/package-lock.json
	@if command -v npm >/dev/null; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends nodejs npm || true; \
	else echo "To run every test, first run: sudo apt-get install nodejs npm"; fi
	@if command -v npm >/dev/null; then \
		cd tests/dawn && npm ci --ignore-scripts --no-audit --no-fund || true; fi

reference: $(INSTALLED)
	$(BIN)/python -m vyre_tools.reference docs

# Headless Chromium opens the example page. Without it that test skips, or in CI fails.
browser:
	@if command -v chromium >/dev/null; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium || true; \
	else echo "To run every test, first run: sudo apt-get install chromium"; fi

hooks: $(INSTALLED)
	$(BIN)/pre-commit install

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@
