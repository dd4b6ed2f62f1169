PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALL := "$(BIN)/python" -m pip install --quiet --constraint constraints.txt
export PATH := $(BIN):$(PATH)
# Without bytecode, each of the many commands that a recipe starts would compile espst again.
unexport PYTHONDONTWRITEBYTECODE

REFERENCES ?= .references
export ESPST_REFERENCES := $(abspath $(REFERENCES))

.PHONY: demo test test-full lint install chainer references bench docs

demo: install
	cd egs/demo/st1 && ./run.sh

test: $(VENV)/.installed-test
	"$(BIN)/pytest" --numprocesses auto --maxprocesses 4 --dist worksteal -m "not full"

test-full: $(VENV)/.installed-dev chainer references
	"$(BIN)/pytest" --numprocesses auto --maxprocesses 4 --dist loadgroup -m full

bench: install $(REFERENCES)/espnet1/.installed
	"$(BIN)/python" benchmarks/against_espnet1.py $(BENCH)
	"$(BIN)/python" benchmarks/large_json.py

docs: install
	"$(BIN)/python" docs/options.py >docs/options.md

lint: $(VENV)/.installed-dev
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"
	find .ci/run utils egs test -type f \( -name '*.sh' -o -name run \) -exec "$(BIN)/shellcheck" {} +

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	test -x "$(BIN)/python" || $(PYTHON) -m venv "$(VENV)"
	$(INSTALL) torch
	$(INSTALL) --editable .
	touch $@

chainer: $(VENV)/.installed-chainer

# pip 25.3 renamed the way in which a constraint reaches a build.
$(VENV)/.installed-chainer: export PIP_BUILD_CONSTRAINT := $(abspath build-constraints.txt)
$(VENV)/.installed-chainer: export PIP_CONSTRAINT := $(abspath build-constraints.txt)

$(VENV)/.installed-%: $(VENV)/.installed
	$(INSTALL) --editable ".[$*]"
	touch $@

# The programs that tests and benchmarks compare with. espst itself needs none of them.
references: $(REFERENCES)/espnet1/.installed $(REFERENCES)/kaldi/.installed

$(REFERENCES)/espnet1/.installed: references/espnet1-requirements.txt
	python3.11 -m venv "$(@D)"
	"$(@D)/bin/pip" install --quiet --requirement $<
	"$(@D)/bin/pip" install --quiet --no-warn-conflicts setuptools==65.5.0
	"$(@D)/bin/pip" install --quiet --no-deps --no-build-isolation chainer==6.0.0
	"$(@D)/bin/pip" install --quiet --no-deps espnet==202511
	touch $@

$(REFERENCES)/kaldi/.installed:
	@command -v micromamba >/dev/null || { echo "Kaldi and sclite need micromamba on PATH"; exit 1; }
	micromamba create --quiet --yes --prefix "$(abspath $(@D))" --channel conda-forge 'kaldi=*=cpu*' sctk
	touch $@
