PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all lint

demo: .venv/installed
	$(BIN)/sightcheck demo

test: .venv/installed
	$(BIN)/pytest -m "not slow"

# Also real model servers, trainers, a Ray cluster and long runs. It needs micromamba, for llama-server.
test-all: .venv/installed .venv/llama
	$(BIN)/pip install --quiet --editable ".[ray]" --group servers --group trainers
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/pip install --editable ".[gemini,train]" --group dev --group recipes
	touch $@

.venv/llama:
	micromamba create --yes --prefix $(CURDIR)/$@ --channel conda-forge "llama.cpp=*=cpu*"
