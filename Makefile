# `make run` and `make test` set up everything they need in .venv/.
PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
# The tests start hundreds of processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test programs lint bench soak translate lock

run: $(BIN)/switchbook
	@scripts/get-program postgresql
	@scripts/get-program asterisk || true
	@SWITCHBOOK_DATA=$${SWITCHBOOK_DATA:-.demo} exec $(BIN)/switchbook demo --port $(PORT)

test: $(BIN)/switchbook
	@$(MAKE) --no-print-directory --jobs 2 programs lint
	$(BIN)/pytest -q -n 4 --dist loadfile

programs: $(BIN)/switchbook
	@scripts/get-program postgresql asterisk chromium curl fail2ban

lint: $(BIN)/switchbook
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(BIN)/switchbook
	@scripts/get-program postgresql asterisk
	$(BIN)/python -m benchmarks

soak: $(BIN)/switchbook
	@scripts/get-program postgresql asterisk
	$(BIN)/python -m tests.operations.soak

translate: $(BIN)/switchbook
	$(BIN)/python -m scripts.catalogues

lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock

# The version comes from git, so the project is reinstalled whenever HEAD moves.
$(BIN)/switchbook: .venv/dependencies.stamp pyproject.toml $(wildcard .git/logs/HEAD)
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	@touch $@

.venv/dependencies.stamp: requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv --without-pip .venv
	@$(BIN)/python -m ensurepip --default-pip >/dev/null 2>&1 || scripts/get-program pip
	$(BIN)/pip install --quiet --no-deps --requirement requirements.lock
	@touch $@
