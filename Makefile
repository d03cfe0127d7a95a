PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-real test-browser lint bench

run: .venv/.installed
	$(BIN)/trilogue demo

test: .venv/.installed-dev
	$(BIN)/pytest

# Set MODEL_URL to an OpenAI-compatible server to use a real model in place of the scripted one.
# Needs Node 20.19 or later, and Chromium as for test-browser.
test-real: .venv/.installed-dev .venv-synapse/.installed tests/real/node_modules/.installed
	$(BIN)/pytest -m real

# Needs `chromium` on the PATH, or its path in CHROMIUM.
test-browser: .venv/.installed-dev
	$(BIN)/pytest -m browser

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed .venv-peers/.installed
	$(BIN)/python -m bench all --peers

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

tests/real/node_modules/.installed: tests/real/package.json
	npm install --prefix $(<D) --no-package-lock --no-audit --no-fund --silent
	touch $@

.venv-synapse/.installed: tests/real/requirements.txt
.venv-peers/.installed: bench/peers/requirements.txt
.venv-synapse/.installed .venv-peers/.installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@
