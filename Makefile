# make              both papers, from download to reports
# make test         linters, types and tests
# make validate     the checks that take too long for make test
# make bench        timings beside the peers, which it installs
# make lowest       the tests, or those in ARGS, at the lowest versions that pyproject.toml allows
# make pins         bring constraints.txt into line with pyproject.toml; ARGS=--upgrade renews all
# Options of Snakemake go in ARGS: make ARGS="larvae --dry-run"

PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
INSTALLED := .venv/installed
LOWEST := .venv/lowest
RESOLVE := --quiet --only-binary :all: --overrides .ci/overrides.txt

.PHONY: all test lint validate bench lowest pins

all: $(INSTALLED)
	$(BIN)/snakemake --cores $(CORES) $(ARGS)

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy src

validate: $(INSTALLED)
	$(BIN)/pytest -m long -s

bench: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python -m benchmarks $(ARGS)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) .ci/install.py
	touch $@

# The lowest versions have wheels for the lowest Python. The SLURM plugin would force a new NumPy.
lowest: $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python 3.11 --no-python-downloads $(LOWEST)
	echo snakemake-executor-plugin-slurm > $(LOWEST)/excluded
	$(BIN)/uv pip install $(RESOLVE) --python $(LOWEST) --resolution lowest-direct \
		--excludes $(LOWEST)/excluded --editable ".[dev]"
	NUMBA_CACHE_DIR=$(abspath $(LOWEST))/numba $(LOWEST)/bin/pytest $(ARGS)

# One file for every system, and for every Python from 3.11.0.
pins: $(BIN)/uv
	$(BIN)/uv pip compile $(RESOLVE) pyproject.toml --extra dev --output-file constraints.txt \
		--universal --python-version 3.11.0 --fork-strategy fewest \
		--no-emit-package pip --no-annotate --no-header $(ARGS)

$(BIN)/uv: | $(INSTALLED)
	$(BIN)/pip install --quiet uv
