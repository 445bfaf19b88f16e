BIN ?= .venv/bin

.PHONY: install install-tfdv install-garden lint test test-slow test-floors test-cluster test-wheel benchmark

install:
	python3 -m venv .venv && $(BIN)/pip install -q uv
	$(BIN)/uv pip install -q --python $(BIN)/python -e '.[dev]'

# TFDV pins other versions of TensorFlow and Beam, so it gets an environment of its own.
install-tfdv:
	python3 -m venv .venv/tfdv
	$(BIN)/uv pip install -q --python .venv/tfdv/bin/python tensorflow-data-validation dill

# The tests need only Model Garden's decoders, which import little.
install-garden:
	$(BIN)/uv pip install -q --python $(BIN)/python --no-deps --target .venv/garden 'tf-models-official==2.20.*'

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test:
	$(BIN)/pytest

test-slow: install-tfdv install-garden
	TFDV_PYTHON=$(CURDIR)/.venv/tfdv/bin/python MODEL_GARDEN=$(CURDIR)/.venv/garden $(BIN)/pytest -m slow

# The oldest version that pyproject.toml allows of each dependency.
test-floors:
	$(BIN)/uv venv -q --allow-existing --python $(BIN)/python .venv/floors
	$(BIN)/uv pip install -q --python .venv/floors/bin/python --resolution lowest-direct -e '.[test]'
	.venv/floors/bin/pytest

# Beam's Java side listens on every interface, so where we may, the tests get a network of their own.
ALONE = $(shell unshare -n ip link set lo up 2>/dev/null && echo unshare -n sh -c \''ip link set lo up && exec "$$@"'\' -)

test-cluster:
	$(BIN)/python deploy/flink/cluster.py install
	$(ALONE) $(BIN)/pytest --dist loadfile tests/cluster/test_*.py

test-wheel:
	$(BIN)/pytest -n0 tests/release/test_install.py -k wheel

benchmark:
	$(BIN)/python -m tests.benchmarks
