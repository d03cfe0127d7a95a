PYTHON ?= python3
PYTHON_3_13 ?= python3.13
# How many processes share the tests. With 0 they run in pytest's own.
WORKERS ?= auto

BIN := .venv/bin
INSTALL := install --quiet --constraint constraints.txt --editable
IN_PARALLEL := --numprocesses $(WORKERS) --maxprocesses 4

.PHONY: run test test-3.13 test-real test-browser test-install lint bench

run: .venv/.installed
	$(BIN)/trilogue demo

test: .venv/.installed-dev
	$(BIN)/pytest $(IN_PARALLEL)

test-3.13: .venv-3.13/.installed
	.venv-3.13/bin/pytest $(IN_PARALLEL)

# Set MODEL_URL to an OpenAI-compatible server to use a real model in place of the scripted one.
# Needs Node 20.19 or later, and Chromium as for test-browser.
test-real: .venv/.installed-dev .venv-synapse/.installed tests/real/node_modules/.installed
	$(BIN)/pytest -m real

# Needs `chromium` on the PATH, or its path in CHROMIUM.
test-browser: .venv/.installed-dev
	$(BIN)/pytest -m browser

# Needs git, and downloads the dependencies.
test-install: .venv/.installed-dev
	$(BIN)/pytest -m install tests/packaging

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed .venv-peers/.installed
	$(BIN)/python -m bench all --peers

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip $(INSTALL) .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip $(INSTALL) '.[dev]'
	touch $@

.venv-3.13/.installed: pyproject.toml constraints.txt
	$(PYTHON_3_13) -m venv $(@D)
	$(@D)/bin/pip $(INSTALL) '.[dev]'
	touch $@

tests/real/node_modules/.installed: tests/real/package.json
	npm install --prefix $(<D) --no-package-lock --no-audit --no-fund --loglevel error
	touch $@

.venv-synapse/.installed: tests/real/requirements.txt
.venv-peers/.installed: bench/peers/requirements.txt
.venv-synapse/.installed .venv-peers/.installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@
