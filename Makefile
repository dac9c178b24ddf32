# Needs only Python 3.11 or newer. Everything is installed into $(VENV), and npm packages into tests/node.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Without npm, the tests that need Node skip.
NODE_PACKAGES := $(if $(shell command -v npm),tests/node/node_modules/.installed)

.PHONY: demo test lint

demo: $(VENV)/demo-installed
	@$(BIN)/python examples/weather/demo.py

test: $(VENV)/test-installed $(VENV)/mitmproxy/installed $(NODE_PACKAGES)
	RETAPE_MITMDUMP=$(abspath $(VENV))/mitmproxy/bin/mitmdump $(BIN)/pytest --numprocesses auto --dist worksteal $(ARGS)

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

# Apart from the rest, because its pins would hold back the SDKs under test.
$(VENV)/mitmproxy/installed: requirements-mitmproxy.txt | $(BIN)/python
	$(PYTHON) -m venv $(VENV)/mitmproxy
	$(VENV)/mitmproxy/bin/python -m pip install --quiet --requirement requirements-mitmproxy.txt
	@touch $@

tests/node/node_modules/.installed: tests/node/package.json
	cd tests/node && npm install --loglevel error
	@touch $@
