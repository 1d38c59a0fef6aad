# Each target sets up what it needs. See docs/development.md.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DELETE_ON_ERROR:

PYTHON ?= python3
VENV ?= .venv
# Downloaded tools outlive the checkout.
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/cedar-engine-tools
UV_VERSION := 0.13.15
ACTIONLINT_VERSION := 1.7.12
GOLANGCI_LINT_VERSION := 2.15.0
# SeaweedFS 4.18 takes no writes for its first 15 seconds.
SEAWEEDFS_VERSION := 4.09

ENGINE := bin/cedar-engine
GOLANGCI_LINT := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)/bin/golangci-lint
# The number goes up when install-release-compilers.sh changes what it installs.
COMPILERS := $(TOOLS)/release-compilers-1
# The environment in which Go builds for arm64, and qemu-aarch64 runs the result.
ARM64 := GOARCH=arm64 CGO_ENABLED=1 CC=$(COMPILERS)/bin/aarch64-conda-linux-gnu-gcc QEMU_LD_PREFIX=$(COMPILERS)/aarch64-conda-linux-gnu/sysroot
# Go's compiler and the linter spend less time collecting garbage when they may use more memory.
HASTE := GOGC=400
LIBRARY_VERSION := 1.0.0
CUTOUT := examples/plugins/rust-cutout
CARGO_WORKSPACES := sdk/rust examples/plugins plugins/library bench/wasm/guest bench/wasm/random

export PATH := $(abspath $(VENV))/bin:$(TOOLS)/rust-bin:$(PATH)
export PYTHONPATH := $(CURDIR)/sdk/python/src
# uv installs no bytecode, and without it every import of torch compiles for ten seconds.
unexport PYTHONDONTWRITEBYTECODE
export CEDAR_PYTHON := $(abspath $(VENV))/bin/python
export CEDAR_WEED := $(TOOLS)/seaweedfs-$(SEAWEEDFS_VERSION)/bin/weed
export CEDAR_FFCV := $(TOOLS)/ffcv-1.0.2
export CEDAR_COMPILERS := $(COMPILERS)
export CEDAR_ENGINE := $(CURDIR)/$(ENGINE)
# Some installations are set never to fetch the toolchain that go.mod asks for.
export GOTOOLCHAIN := go1.27.3+auto
# Every Go command gets the same flags, or it would compile all dependencies again.
export GOFLAGS ?= -trimpath
# A cache shared with another checkout replays findings under that one's paths, where nolint is not seen.
export GOLANGCI_LINT_CACHE ?= $(CURDIR)/build/golangci-lint
# rustc would look for the job server that these name, which recipes do not inherit.
unexport MAKEFLAGS MFLAGS

.PHONY: build dist cross generate demo cutout publish-library publish-examples setup clean system rust
.PHONY: test-race soak test test-all test-go test-python test-python-a-o test-python-p-z test-frameworks test-slow test-rust
.PHONY: lint lint-workflows lint-go lint-python lint-rust lint-assemblyscript
.PHONY: test-arm64 test-avx512 test-cgroups test-dist test-slow-frameworks test-slow-others
.PHONY: bench bench-all

build: system
	$(HASTE) go build -o $(ENGINE) ./cmd/cedar-engine

# The reference pages, and the Python functions of the built-in operators.
generate: build
	go run ./cmd/cedar-engine/internal/reference/generate
	$(PYTHON) scripts/reference.py $(ENGINE) > docs/reference/commands.md
	sed -i "s/^__version__ = \"[^\"]*/__version__ = \"$$($(ENGINE) --version | cut -d' ' -f2)/" sdk/python/src/cedar_engine/__init__.py

cutout: build rust
	$(ENGINE) plugin build $(CUTOUT)

# REGISTRY is a prefix such as oci://HOST/acme, and PUSH_FLAGS goes to `plugin push`.
publish-library: build rust npm
	scripts/publish-plugins.sh $(or $(REGISTRY),cedar) $(LIBRARY_VERSION) $(dir $(wildcard plugins/library/*/cedar-plugin.yaml))

# EXAMPLES names fewer, as in EXAMPLES=examples/plugins/rust-cutout.
publish-examples: build rust $(VENV)/.dev npm
	PUSH_FLAGS=--force scripts/publish-plugins.sh examples 1.0.0 $(or $(EXAMPLES),$(dir $(wildcard examples/plugins/*/cases.yaml)))

demo: cutout $(if $(DATA),,build/demo/generated)
	@test -d "$${DATA:-.}" || { echo "DATA=$$DATA is not a folder" >&2; exit 2; }
	@mkdir -p build/demo && ln -sfn "$$(realpath "$${DATA:-build/demo/generated}")" build/demo/images
	$(ENGINE) explain examples/imagenet.yaml --analyze
	$(ENGINE) run examples/imagenet.yaml --epochs 3

build/demo/generated: | $(VENV)/.demo
	rm -rf $@.partial && python -m bench.synthetic $@.partial && mv $@.partial $@

# Wheels and archives that need no compiler and no system library but glibc 2.28.
dist: system $(VENV)/.dist $(COMPILERS)/.complete
	rm -rf dist && $(HASTE) python scripts/dist.py dist "$(COMPILERS)"

# The plain Go build, without cgo, for the platforms that no test runs on.
cross: system
	for target in linux/arm64 darwin/arm64 darwin/amd64; do \
		CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/} go build -o build/cross/$$target/cedar-engine ./cmd/cedar-engine; \
	done

clean:
	rm -rf bin build dist

# Tests and lint

# Most tests keep at most one core busy, so the parts run side by side.
ifneq ($(filter test test-all test-slow,$(MAKECMDGOALS)),)
MAKEFLAGS += --jobs=3 --output-sync
endif

# The linter runs vet. The tests themselves keep the usual collector.
GO_TEST = env $(HASTE) go test -vet=off -exec 'env -u GOGC' $(GO_TEST_FLAGS)
TIMED := scripts/timed.sh

test: test-python test-frameworks test-go test-rust
	@echo "Where the time went:" && cat build/times.txt && rm build/times.txt

test-all: test
	$(MAKE) test-slow lint-workflows
	$(MAKE) test-arm64 test-avx512
	$(MAKE) test-cgroups

test-dist: dist cutout $(VENV)/.dev
	CEDAR_DIST=dist python -m pytest tests/test_dist.py $(PYTEST_FLAGS)

test-arm64: build cutout $(VENV)/.dev $(COMPILERS)/.complete
	scripts/check-system.sh qemu-user
	env $(ARM64) go test -vet=off -exec qemu-aarch64 ./plugins/builtin/internal/{pixel,simd,portable,logarithm} ./plugins/builtin/image/internal/jpeg
	env $(ARM64) go build -o build/arm64/cedar-engine ./cmd/cedar-engine
	env $(filter QEMU%,$(ARM64)) CEDAR_ARM64_ENGINE=build/arm64/cedar-engine python -m pytest -m slow tests/test_arm64.py $(PYTEST_FLAGS)

test-avx512: system
	scripts/test-avx512.sh "$(TOOLS)"

# It measures shares of the CPU, so nothing runs beside it.
test-cgroups: build
	scripts/test-cgroups.sh $(ENGINE) "$(TOOLS)"

# One pytest would outlast all the other parts, so two share the files by name.
test-python: test-python-a-o test-python-p-z

test-python-a-o: FILES = tests/compat tests/test_[a-o]*.py
test-python-p-z: FILES = tests/test_[!a-o]*.py
test-python-a-o test-python-p-z: test-%: cutout $(VENV)/.dev npm
	$(TIMED) $* python -m pytest -m 'not slow' $(FILES) $(PYTEST_FLAGS)

test-frameworks: cutout $(VENV)/.dev
	$(TIMED) frameworks python -m pytest -m 'not slow' tests/frameworks $(PYTEST_FLAGS)

test-slow: test-slow-frameworks test-slow-others test-race

test-slow-frameworks: FILES = tests/frameworks
test-slow-others: FILES = --ignore=tests/frameworks --ignore=tests/test_arm64.py
test-slow-others: $(COMPILERS)/.complete
test-slow-frameworks test-slow-others: cutout $(VENV)/.dev npm
	python -m pytest -m slow $(FILES) $(PYTEST_FLAGS)

test-go: rust $(VENV)/.dev npm $(CEDAR_WEED)
	$(TIMED) go $(GO_TEST) $$(go list ./... | grep -v '/cedar-engine/core\(/internal/\|$$\)')
	RAPID_CHECKS=$${RAPID_CHECKS:-20} $(TIMED) go-core $(GO_TEST) ./core
	RAPID_CHECKS=$${RAPID_CHECKS:-20} $(TIMED) go-race $(GO_TEST) -race ./core/internal/...

# These run whole loaders, which takes minutes under the race detector.
test-race: $(VENV)/.dev
	RAPID_CHECKS=$${RAPID_CHECKS:-50} $(GO_TEST) -race ./core

# SEED picks another schedule.
soak: cutout $(VENV)/.dev
	CEDAR_SOAK_MINUTES=$(or $(MINUTES),20) CEDAR_SOAK_SEED=$(or $(SEED),0) python -m pytest -s tests/soak

test-rust: rust
	$(TIMED) rust cargo test --manifest-path sdk/rust/Cargo.toml --workspace

lint: lint-go lint-python lint-rust lint-assemblyscript

# Under -trimpath, Go's cache would hand the linter cgo output that names another checkout's files.
# The idle -D makes this checkout's packages differ, and leaves dependencies shared. The rest saves time.
lint-go: system $(GOLANGCI_LINT)
	$(HASTE) GOFLAGS="$$GOFLAGS '-gcflags=$$(go list -m)/...=-D=$$(pwd | cksum | tr -d ' ') -N -l -dwarf=false'" $(GOLANGCI_LINT) run

# mypy is silent about modules that it finds through PYTHONPATH.
lint-python: $(VENV)/.dev
	ruff check
	ruff format --check
	env -u PYTHONPATH mypy

# One folder for all workspaces, so that the macros' dependencies are compiled once.
lint-rust: export CARGO_TARGET_DIR := $(CURDIR)/build/clippy
lint-rust: rust
	for dir in $(CARGO_WORKSPACES); do \
		(cd $$dir && cargo fmt --check && cargo clippy --workspace --all-targets -- -D warnings); \
	done
	cd sdk/rust && cargo clippy -p cedar-plugin --target wasm32-unknown-unknown -- -D warnings

lint-workflows: system
	$(HASTE) go run github.com/rhysd/actionlint/cmd/actionlint@v$(ACTIONLINT_VERSION)

lint-assemblyscript: npm
	cd sdk/assemblyscript && npm run check

# Benchmarks. ARGS goes to `python -m bench`, as in ARGS='--case memory --rounds 1'.

BENCH = python -m bench $${DATA:+--data "$$DATA"} $(ARGS)
LAST_RELEASE := 41d20b9
BASELINE := build/release-$(LAST_RELEASE)

bench: build $(VENV)/.dev
	$(BENCH) loader

bench-peers: build $(VENV)/.dev $(VENV)/.peers $(CEDAR_FFCV)/python
	$(BENCH) peers

bench-all: export CEDAR_BASELINE ?= $(CURDIR)/$(BASELINE)
bench-all: cutout $(VENV)/.dev $(VENV)/.peers $(CEDAR_FFCV)/python $(if $(CEDAR_BASELINE),,$(BASELINE)/$(ENGINE))
	python -m bench.run_all $${DATA:+--data "$$DATA"} $(ARGS)

$(BASELINE)/$(ENGINE): | system
	mkdir -p $(BASELINE) && git archive $(LAST_RELEASE) | tar -x -C $(BASELINE)
	$(HASTE) go build -C $(BASELINE) -o $(ENGINE) ./cmd/cedar-engine

bench-video: build $(VENV)/.dev $(VENV)/.peers
	$(BENCH) video

bench-%: cutout $(VENV)/.dev
	$(BENCH) $*

# Set-up

setup: rust npm $(VENV)/.dev $(GOLANGCI_LINT) $(CEDAR_WEED)

# One check for all the goals on the command line, so that one message lists all that is missing.
goal = $(filter $(1),$(MAKECMDGOALS))
NEEDS = go cc libjpeg libwebp $(if $(call goal,demo cutout publish-% bench% soak test% lint% setup),python rust) \
	$(if $(call goal,dist test-dist test-all test-slow test-slow-others),python apt micromamba) \
	$(if $(call goal,test-dist test-all test-slow test-slow-others),qemu-user) $(if $(call goal,test-all),qemu-system cpio) \
	$(if $(call goal,test% lint% setup),npm clang ip) \
	$(if $(call goal,test test-all test-python setup),openssl registry mpi) $(if $(call goal,test test-all test-python),chromium) \
	$(if $(call goal,test% setup),ffmpeg ffmpeg-headers) $(if $(call goal,bench-all bench-peers),ip) $(if $(call goal,bench-all bench-peers bench-video),ffmpeg)

system:
	@PYTHON=$(PYTHON) scripts/check-system.sh $(NEEDS)

rust: system
	@scripts/install-rust-target.sh "$(TOOLS)"

$(CEDAR_WEED): | system
	scripts/install-seaweedfs.sh $(SEAWEEDFS_VERSION) "$(@D:/bin=)"

$(CEDAR_FFCV)/python: | $(VENV)/.peers
	scripts/install-ffcv.sh "$(@D)"

$(COMPILERS)/.complete: | system
	scripts/install-release-compilers.sh "$(@D)"

# It reads only code for a Go as new as the one that built it.
$(GOLANGCI_LINT): | system
	$(HASTE) GOBIN="$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)

$(VENV)/bin/uv: | system
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet uv==$(UV_VERSION)

$(VENV)/.dev $(VENV)/.peers: | $(VENV)/.mds
$(addprefix $(VENV)/.,demo dist dev mds peers): $(VENV)/.%: pyproject.toml | $(VENV)/bin/uv
	$(VENV)/bin/uv pip install --system-certs --python $(VENV)/bin/python --group $* $(if $(filter mds,$*),--no-deps)
	@touch $@

.PHONY: npm
npm: sdk/assemblyscript/node_modules/.package-lock.json

%/node_modules/.package-lock.json: %/package-lock.json | system
	cd $* && npm ci --no-audit --no-fund
