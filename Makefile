# Needs only Python 3.11 or newer. Everything is installed into $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint

demo: $(VENV)/demo-installed
	@$(BIN)/python examples/weather/demo.py

test: $(VENV)/test-installed
	$(BIN)/pytest --numprocesses auto --dist worksteal $(ARGS)

lint: $(VENV)/test-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/demo-installed: pyproject.toml requirements-test.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint requirements-test.txt --editable . openai
	@touch $@

$(VENV)/test-installed: pyproject.toml requirements-test.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --requirement requirements-test.txt --editable .
	@touch $@
