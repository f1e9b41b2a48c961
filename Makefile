PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
CORE_VENV ?= .venv-core
BIN := $(VENV)/bin
INSTALL := -m pip install --constraint constraints.txt --editable
# Lab Streaming Layer, Dask and MOABB open network connections, so their tests need a loopback-only namespace.
ISOLATE := unshare --net --map-root-user sh -c 'ip link set lo up && exec "$$@"' --
PYTEST := -m pytest --numprocesses 2 --dist loadgroup
CORE_TESTS := tests/test_core_install.py tests/data/readers tests/data/test_channels.py

.PHONY: demo test test-core lint

demo: $(VENV)/.core
	$(BIN)/amanet demo

test: $(VENV)/.dev
	if $(ISOLATE) true 2>/dev/null; then $(ISOLATE) $(BIN)/python $(PYTEST); else $(BIN)/python $(PYTEST); fi

# Without PyTorch, and with the latest MNE, which the baselines and datasets extras exclude.
test-core: $(CORE_VENV)/.test
	! $(CORE_VENV)/bin/python -c 'import torch' 2>/dev/null
	$(CORE_VENV)/bin/python $(PYTEST) $(CORE_TESTS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry src

$(BIN)/pip $(CORE_VENV)/bin/pip:
	$(PYTHON) -m venv $(@:/bin/pip=)

$(VENV)/.core: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python $(INSTALL) .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python $(INSTALL) '.[dev]'
	touch $@ $(VENV)/.core

$(CORE_VENV)/.test: pyproject.toml constraints.txt | $(CORE_VENV)/bin/pip
	$(CORE_VENV)/bin/python $(INSTALL) '.[live,test]'
	touch $@
