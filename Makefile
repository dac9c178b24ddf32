# Needs only Python 3.11 or newer. Everything is installed into $(VENV), and npm packages beside their package.json.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
UV := $(BIN)/uv
INSTALL := $(UV) pip install --quiet --python
MITMDUMP ?= $(abspath $(VENV))/mitmproxy/bin/mitmdump
PYTEST := -m pytest --numprocesses auto --dist worksteal
# Without npm, the tests that need Node skip.
NODE_PACKAGES := $(if $(shell command -v npm),tests/node/node_modules/.installed)
# One environment of agent frameworks for each of these files.
AGENT_PINS := tests/compat/function_tools/requirements
AGENT_VENVS := $(patsubst $(AGENT_PINS)/%.txt,$(VENV)/agents-%/installed,$(wildcard $(AGENT_PINS)/*.txt))
CODING_AGENTS := $(VENV)/aider-chat/installed $(VENV)/mini-swe-agent/installed \
	$(if $(NODE_PACKAGES),tests/compat/coding_agents/node_modules/.ready)
HARNESS_PINS := tests/compat/harnesses/requirements
HARNESSES := $(patsubst %,$(VENV)/harness-%/installed,inspect agentdojo harbor) \
	$(if $(NODE_PACKAGES),tests/compat/harnesses/node_modules/.ready)
# These cover each use of a dependency, and need no SDK.
CORE_TESTS := tests/cassettes/format tests/cassettes/importers tests/cassettes/scrubbing/test_redaction.py \
	tests/cassettes/storage/test_sharing_a_cassette.py tests/commands/test_upkeep.py tests/proxy/test_faithful_http.py \
	tests/released/test_released_formats.py tests/sandbox/sources/test_mocks_and_state.py tests/traces/test_history.py

unexport PYTHONDONTWRITEBYTECODE # or each worker would compile every SDK again

.PHONY: demo docs test floors compat lint bench bench-worlds pins

demo: $(VENV)/demo-installed
	@$(BIN)/python examples/weather/demo.py

test: $(VENV)/test-installed $(VENV)/mitmproxy/installed $(NODE_PACKAGES)
	RETAPE_MITMDUMP=$(MITMDUMP) $(BIN)/python $(PYTEST) -m "not compat" $(ARGS)

# The core tests, on the oldest version of each dependency that pyproject.toml allows.
floors: $(VENV)/floors/installed
	$(VENV)/floors/bin/python $(PYTEST) -m "not compat" $(CORE_TESTS) $(ARGS)

compat: $(VENV)/compat/installed $(VENV)/mitmproxy/installed $(NODE_PACKAGES) $(AGENT_VENVS) $(CODING_AGENTS) $(HARNESSES) \
		$(VENV)/providers/installed $(if $(NODE_PACKAGES),tests/compat/stubs/node_modules/.installed) \
		$(VENV)/pytest-6.2.5-0.13.1/installed $(VENV)/pytest-7.4.4-1.0.0/installed $(VENV)/pytest-7.0.0-1.2.0/installed
	RETAPE_MITMDUMP=$(MITMDUMP) RETAPE_VENVS=$(abspath $(VENV)) tests/compat/loopback-only \
		$(VENV)/compat/bin/python $(PYTEST) -m compat -o norecursedirs="node_modules .*" $(ARGS)

lint: $(VENV)/test-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

# Also needs Linux, wrk, curl, Node and Java.
bench: $(VENV)/bench-installed $(VENV)/mitmproxy/installed benchmarks/replay/node_modules/.installed \
		$(if $(filter warm,$(or $(ARGS),warm)),$(VENV)/agents-shared/installed)
	@RETAPE_MITMDUMP=$(MITMDUMP) AGENT_PYTHON=$(abspath $(VENV))/agents-shared/bin/python \
		$(BIN)/python benchmarks/replay/run.py $(ARGS)

# Also needs Gitea, on the PATH or named in GITEA. ARGS=--help lists the options.
bench-worlds: $(VENV)/test-installed $(VENV)/worlds/installed
	@WORLDS_PYTHON=$(abspath $(VENV))/worlds/bin/python $(BIN)/python -m benchmarks.worlds $(ARGS)

docs: $(VENV)/test-installed
	$(BIN)/python docs/generate.py

pins: | $(UV)
	for each in test compat; do $(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml requirements-$$each.in --output-file requirements-$$each.txt || exit; done
	for each in $(AGENT_PINS)/*.in $(HARNESS_PINS)/*.in tests/compat/*/requirements.in; do $(UV) pip compile --quiet --python-version 3.11 --no-header --no-annotate \
		$$each --output-file $${each%.in}.txt || exit; done

$(UV):
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

$(VENV)/demo-installed: pyproject.toml requirements-test.txt | $(UV)
	$(INSTALL) $(VENV) --constraint requirements-test.txt --editable . openai
	@touch $@

$(VENV)/test-installed: pyproject.toml requirements-test.txt | $(UV)
	$(INSTALL) $(VENV) --requirement requirements-test.txt --editable .
	@touch $@

$(VENV)/bench-installed: pyproject.toml benchmarks/replay/requirements.txt | $(UV)
	$(INSTALL) $(VENV) --constraint requirements-test.txt --requirement benchmarks/replay/requirements.txt --editable .
	@touch $@

NEW_VENV = rm -rf $(@D) && $(PYTHON) -m venv --without-pip $(@D)

$(VENV)/floors/installed: pyproject.toml | $(UV)
	$(NEW_VENV)
	$(INSTALL) $(@D) --resolution lowest-direct --requirement pyproject.toml
	$(INSTALL) $(@D) --editable . hypothesis jsonschema pytest pytest-timeout pytest-xdist trustme
	@touch $@

$(VENV)/compat/installed: pyproject.toml requirements-compat.txt | $(UV)
	$(NEW_VENV)
	$(INSTALL) $(@D) --requirement requirements-compat.txt --editable .
	@touch $@

# Without retape, like a user's.
$(VENV)/agents-%/installed: $(AGENT_PINS)/%.txt | $(UV)
	$(NEW_VENV)
	$(INSTALL) $(@D) --compile-bytecode --requirement $<
	@touch $@

$(VENV)/providers/installed: tests/compat/providers/requirements.txt | $(UV)
	$(NEW_VENV)
	$(INSTALL) $(@D) --compile-bytecode --requirement $<
	@touch $@

$(VENV)/harness-%/installed: $(HARNESS_PINS)/%.txt pyproject.toml | $(UV)
	$(NEW_VENV)
	$(INSTALL) $(@D) --compile-bytecode --requirement $< $(if $(filter inspect,$*),--editable .)
	@touch $@

# Harbor needs Python 3.12, but its trajectory models need only pydantic. So it is unpacked without its dependencies.
$(VENV)/harness-harbor/installed: $(HARNESS_PINS)/harbor.txt | $(UV)
	$(NEW_VENV)
	$(INSTALL) $(@D) --requirement $<
	$(INSTALL) $(@D) --python-version 3.12 --no-deps harbor==0.26.0
	@touch $@

# The name gives the versions of pytest and pluggy.
$(VENV)/pytest-%/installed: pyproject.toml | $(UV)
	$(NEW_VENV)
	$(INSTALL) $(@D) --editable . pytest==$(subst -, pluggy==,$*)
	@touch $@

# The real services that worlds are measured against.
$(VENV)/worlds/installed: benchmarks/worlds/requirements.txt | $(UV)
	$(NEW_VENV)
	$(INSTALL) $(@D) --requirement $<
	@touch $@

# Apart from the rest, because its pins would hold back the SDKs under test.
$(VENV)/mitmproxy/installed: requirements-mitmproxy.txt | $(UV)
	$(NEW_VENV)
	$(INSTALL) $(@D) --requirement requirements-mitmproxy.txt
	@touch $@

# Each coding agent pins its own SDKs, so each has its own environment.
$(VENV)/aider-chat/installed $(VENV)/mini-swe-agent/installed: tests/compat/coding_agents/constraints.txt | $(UV)
	$(NEW_VENV)
	$(INSTALL) $(@D) --constraint $< $(notdir $(@D))
	@touch $@

# npm runs no package's scripts here, and this one puts Claude Code's program in place.
tests/compat/coding_agents/node_modules/.ready: tests/compat/coding_agents/node_modules/.installed
	node $(@D)/@anthropic-ai/claude-code/install.cjs
	@touch $@

# promptfoo's database driver for this machine.
tests/compat/harnesses/node_modules/.ready: tests/compat/harnesses/node_modules/.installed
	cd $(@D)/.. && npm install --loglevel error --no-save "$$(node -p "const p = process.platform; \
		'@libsql/' + p + '-' + process.arch + (p == 'linux' ? '-gnu@' : '@') + require('./node_modules/libsql/package.json').version")"
	@touch $@

%/node_modules/.installed: %/package.json
	cd $* && npm install --loglevel error
	@touch $@
