PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test lint format bounds-check wheel-check floor-check

demo: $(VENV)/installed
	$(BIN)/python examples/demo.py

# Compiles first, or else each of the many processes that the tests start would.
test: $(VENV)/installed-dev
	$(BIN)/python -m compileall -q automl
	$(BIN)/automl warmup
	$(BIN)/python -m pytest

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: $(VENV)/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# Runs the kernels' tests with a check on every index, which compiles them all again.
bounds-check: $(VENV)/installed-dev
	bash .ci/check-bounds $(BIN)/python

# Builds the wheel, installs it in a new environment and uses it from outside the checkout.
wheel-check: $(VENV)/installed-dev
	bash .ci/check-wheel $(BIN)/python

# Runs the quicker tests on the lowest versions that pyproject.toml allows.
floor-check: $(VENV)/installed-dev
	bash .ci/check-floors $(BIN)/python

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/installed
