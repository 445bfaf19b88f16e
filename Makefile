BIN ?= .venv/bin

.PHONY: install lint test benchmark

install:
	python3 -m venv .venv && $(BIN)/pip install -q -e '.[test,lint]'

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test:
	$(BIN)/pytest

benchmark:
	$(BIN)/python -m tests.benchmarks.table
