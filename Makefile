PYTHON ?= python3
BIN := .venv/bin
SNAKEMAKE := $(BIN)/snakemake --cores all --profile none --workflow-profile workflow/profiles/default
PYTEST_OPTIONS := -n 2 --dist loadfile --no-loadscope-reorder --ignore tests/slurm

.PHONY: paper slides hydrogen accuracy docs test test-lowest test-slurm lint benchmark benchmark-solvers

paper: .venv/installed
	$(SNAKEMAKE)

slides: .venv/installed
	$(SNAKEMAKE) slides

hydrogen: .venv/installed
	$(SNAKEMAKE) hydrogen

accuracy: .venv/installed-accuracy
	$(SNAKEMAKE) accuracy
	@cat results/accuracy/headlines.csv

# Any warning fails the build, and a broken link or anchor is one.
docs: .venv/installed
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs site

test: lint docs
	$(BIN)/pytest $(PYTEST_OPTIONS)

# The tests with the lowest version of each library that pyproject.toml allows.
LOWEST ?= .venv/lowest
test-lowest: .venv/installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(LOWEST) --resolution lowest-direct --editable .
	$(BIN)/uv pip install --quiet --python $(LOWEST) arviz==0.23.0 hypothesis playwright pytest pytest-xdist statsmodels
	$(LOWEST)/bin/pytest $(PYTEST_OPTIONS)

# Needs root and Debian's SLURM: see docs/reference/clusters.md.
test-slurm: .venv/installed
	tests/slurm/cluster.sh $(BIN)/pytest tests/slurm

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint
	$(BIN)/mypy

# DATA names a folder that holds mechanisms/ffcm2/; ROWS="first paper" runs those rows alone.
benchmark: .venv/installed
	$(BIN)/python -m benchmarks.speed $(if $(DATA),--data "$(DATA)") $(if $(ROWS),--rows $(ROWS))

benchmark-solvers: .venv/installed
	$(BIN)/pip install --quiet --constraint envs/constraints.txt --editable ".[benchmark]"
	$(BIN)/python -m benchmarks.speed.solvers

.venv/installed: pyproject.toml envs/constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint envs/constraints.txt --editable ".[test]"
	$(BIN)/python -m compileall -q src
	touch $@

.venv/installed-accuracy: .venv/installed
	$(BIN)/pip install --quiet --constraint envs/constraints.txt --editable ".[accuracy]"
	touch $@
