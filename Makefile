PYTHON ?= python3
VENV ?= .venv
JOBS ?= 2
BIN = $(VENV)/bin
PYTEST = $(BIN)/pytest -q -rfEs

.PHONY: run test test-all test-cluster lint bench
.NOTPARALLEL:

run: $(VENV)/.installed
	$(BIN)/ldpnet run configs/sensors.yaml

test: $(VENV)/.installed-test
	$(PYTEST) -n $(JOBS) -m "not cluster"
	@echo "Not run: the tests on Ray, and any that are listed above as SKIPPED."
	@echo "'make test-all' installs torch, Ray, MNE and dp-accounting, and runs the tests that need them."
	@echo "On Linux, torch brings about 3 GB of CUDA libraries, unless you follow docs/platforms.md first."

test-all: test $(VENV)/.installed-dev
	$(PYTEST) -n $(JOBS) --rest

test-cluster: $(VENV)/.installed-test $(VENV)/.installed-ray
	$(PYTEST) -m cluster

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed
	$(BIN)/python benchmarks/speed.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@ $(VENV)/.installed
