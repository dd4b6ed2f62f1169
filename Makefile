PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALL := "$(BIN)/python" -m pip install --quiet --constraint constraints.txt
export PATH := $(BIN):$(PATH)

.PHONY: demo test test-full lint install

demo: install
	cd egs/demo/st1 && ./run.sh

test: $(VENV)/.installed-test
	"$(BIN)/pytest" --numprocesses auto --maxprocesses 4 -m "not full"

test-full: $(VENV)/.installed-dev
	"$(BIN)/pytest" -m full

lint: $(VENV)/.installed-dev
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"
	find .ci/run utils egs -type f \( -name '*.sh' -o -name run \) -exec "$(BIN)/shellcheck" {} +

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	test -x "$(BIN)/python" || $(PYTHON) -m venv "$(VENV)"
	$(INSTALL) torch
	$(INSTALL) --editable .
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(INSTALL) --editable ".[$*]"
	touch $@
