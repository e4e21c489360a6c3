PYTHON ?= python3
BIN := .venv/bin
SNAKEMAKE := $(BIN)/snakemake --cores all --workflow-profile workflow/profiles/default

.PHONY: paper slides test lint benchmark

paper: .venv/installed
	$(SNAKEMAKE)

slides: .venv/installed
	$(SNAKEMAKE) slides

test: lint
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint
	$(BIN)/mypy

benchmark: .venv/installed
	$(BIN)/pip install --quiet --constraint envs/constraints.txt --editable ".[benchmark]"
	$(BIN)/python benchmarks/speed.py

.venv/installed: pyproject.toml envs/constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint envs/constraints.txt --editable ".[test]"
	touch $@
