PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: install demo test test-slow test-compose check benchmark reproduce

install: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/fedphm demo

test: $(READY)
	$(BIN)/pytest --numprocesses 3 --dist worksteal

test-slow: $(READY)
	$(BIN)/pytest -m slow

test-compose: $(READY)
	$(BIN)/pytest -m compose

check: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

BENCHMARKS ?= accuracy gear speed scale bad_members files views

benchmark: $(READY)
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || exit; done

reproduce: $(READY)
	$(BIN)/python -m benchmarks.reproduce
