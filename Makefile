PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
READY := .venv/.ready-to-develop
LOWEST := .venv/lowest

.PHONY: install demo test test-slow test-compose test-kubernetes test-lowest lock check benchmark reproduce

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	PYTHON=$(PYTHON) deploy/make-venv .venv
	$(BIN)/pip install --editable .
	touch $@

$(READY): $(INSTALLED)
	$(BIN)/pip install --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/fedphm demo

test: $(READY)
	$(BIN)/pytest --numprocesses 3 --dist worksteal

test-slow: $(READY)
	$(BIN)/pytest -m slow

test-compose: $(READY)
	$(BIN)/pytest -m compose

test-kubernetes: $(READY)
	$(BIN)/pytest -m kubernetes

test-lowest: $(READY)
	PYTHON=$(PYTHON) deploy/make-venv $(LOWEST)
	$(BIN)/python deploy/pins.py lowest > $(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install --constraint $(LOWEST)/pins.txt --editable '.[dev]'
	$(LOWEST)/bin/pytest --numprocesses 3 --dist worksteal

lock: $(READY)
	$(BIN)/python deploy/pins.py lock > deploy/image.lock

check: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

BENCHMARKS ?= fleets accuracy gear speed commands secure scale bad_members files sources views service large

benchmark: $(READY)
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || exit; done

reproduce: $(READY)
	$(BIN)/python -m benchmarks.reproduce
