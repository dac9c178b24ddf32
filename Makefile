# Needs only Python 3.11 or newer. Everything is installed into $(VENV), and npm packages beside their package.json.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
MITMDUMP ?= $(abspath $(VENV))/mitmproxy/bin/mitmdump
# Without npm, the tests that need Node skip.
NODE_PACKAGES := $(if $(shell command -v npm),tests/node/node_modules/.installed)

.PHONY: demo test lint bench

demo: $(VENV)/demo-installed
	@$(BIN)/python examples/weather/demo.py

test: $(VENV)/test-installed $(VENV)/mitmproxy/installed $(NODE_PACKAGES)
	RETAPE_MITMDUMP=$(MITMDUMP) $(BIN)/pytest --numprocesses auto --dist worksteal $(ARGS)

lint: $(VENV)/test-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

# Also needs Linux, wrk, curl, Node and Java.
bench: $(VENV)/bench-installed $(VENV)/mitmproxy/installed benchmarks/replay/node_modules/.installed
	@RETAPE_MITMDUMP=$(MITMDUMP) $(BIN)/python benchmarks/replay/run.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/demo-installed: pyproject.toml requirements-test.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint requirements-test.txt --editable . openai
	@touch $@

$(VENV)/test-installed: pyproject.toml requirements-test.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --requirement requirements-test.txt --editable .
	@touch $@

$(VENV)/bench-installed: pyproject.toml benchmarks/replay/requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint requirements-test.txt --requirement benchmarks/replay/requirements.txt --editable .
	@touch $@

# Apart from the rest, because its pins would hold back the SDKs under test.
$(VENV)/mitmproxy/installed: requirements-mitmproxy.txt | $(BIN)/python
	$(PYTHON) -m venv $(VENV)/mitmproxy
	$(VENV)/mitmproxy/bin/python -m pip install --quiet --requirement requirements-mitmproxy.txt
	@touch $@

%/node_modules/.installed: %/package.json
	cd $* && npm install --loglevel error
	@touch $@
