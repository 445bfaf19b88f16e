BIN ?= .venv/bin

.PHONY: install lint test test-cluster benchmark

install:
	python3 -m venv .venv && $(BIN)/pip install -q -e '.[cluster-test,lint]'

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test:
	$(BIN)/pytest

# Beam's Java side listens on every interface, so where we may, the tests get a network of their own.
ALONE = $(shell unshare -n ip link set lo up 2>/dev/null && echo unshare -n sh -c \''ip link set lo up && exec "$$@"'\' -)

test-cluster:
	test -x $(BIN)/python || python3 -m venv .venv
	$(BIN)/python -m pip install -q -e '.[cluster-test]'
	command -v java && command -v mvn && command -v ip || \
		{ apt-get update && apt-get install -y --no-install-recommends default-jre-headless maven iproute2; }
	$(BIN)/python deploy/flink/cluster.py install
	$(ALONE) $(BIN)/pytest --dist loadfile tests/cluster/test_*.py

benchmark:
	$(BIN)/python -m tests.benchmarks
