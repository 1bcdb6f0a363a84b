# Each target makes .venv and installs what it needs. To choose an interpreter: make test PYTHON=python3.12
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
SERVER := $(VENV)/server
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check -c constraints.txt
# A worker for each core, so each model gets one thread. A file stays on one worker, which builds its fixtures once.
PARALLEL := OMP_NUM_THREADS=1 PROCTOR_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 8 --dist loadfile
# The library and `Memory`. The other folders import agent frameworks and providers' clients, or start servers.
QUICK := $(addprefix tests/,costs ingest memory models recall storage text visual)

.PHONY: demo test test-quick test-services test-server test-wheel lint

demo: $(VENV)/.installed
	$(BIN)/proctor demo

test: $(VENV)/.installed-dev
	$(PARALLEL) $(ARGS)

test-quick: $(VENV)/.installed-dev
	$(PARALLEL) -m 'not models and not slow' $(QUICK) $(ARGS)

# Needs PostgreSQL's programs. The tests start it, moto and Milvus Lite on loopback, and stop them.
test-services: $(VENV)/.installed-services
	PROCTOR_TEST_SERVICES=1 $(BIN)/python -m pytest tests/backends tests/survival -m services $(ARGS)

# LangGraph Server holds some packages at older versions, so it gets an environment that is laid over the main one.
test-server: $(SERVER)/.installed
	LANGGRAPH_CLI=$(abspath $(SERVER))/bin/langgraph $(BIN)/python -m pytest tests/agents/test_server.py $(ARGS)

test-wheel:
	PYTHON=$(PYTHON) .ci/wheel

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/.installed

$(VENV)/.installed-services: $(VENV)/.installed-dev
	$(INSTALL) -e '.[dev,dev-services]'
	@touch $@

$(SERVER)/.installed: $(VENV)/.installed-dev
	$(BIN)/python -m venv --clear --without-pip $(SERVER)
	$(BIN)/python -c 'import site; print(f"import site; site.addsitedir({site.getsitepackages()[0]!r})")' \
		> "$$($(SERVER)/bin/python -c 'import site; print(site.getsitepackages()[0])')/main.pth"
	$(SERVER)/bin/python -m pip install --disable-pip-version-check 'langgraph-cli[inmem]' 'langgraph-api>=0.16'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "Proctor needs Python 3.11 or newer, and $(PYTHON) is not that. Name one: make $(MAKECMDGOALS) PYTHON=python3.11" >&2; \
		exit 1; }
	$(PYTHON) -m venv $(VENV)
