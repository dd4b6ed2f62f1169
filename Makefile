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
.PHONY: test-versions test-lowest check-gpu wheels

demo: install
	cd egs/demo/st1 && ./run.sh

QUICK := --numprocesses auto --maxprocesses 4 --dist worksteal -m "not full"
test: $(VENV)/.installed-test
	"$(BIN)/pytest" $(QUICK)

test-full: $(VENV)/.installed-dev chainer references
	"$(BIN)/pytest" --numprocesses auto --maxprocesses 4 --dist loadgroup -m full

# Prints the requirements of espst and of the extras $(1), but for espst's own extras.
REQUIREMENTS = "$(BIN)/python" -c 'import tomllib; \
	own = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
	print(*own["dependencies"], *(r for e in "$(1)".split() for r in own["optional-dependencies"][e]), sep="\n")'
LOWEST = $(call REQUIREMENTS,$(1)) | sed -n 's/>=\([0-9.]*\).*/==\1/p'

# Each is a version of Python, with the lowest versions that pyproject.toml allows or the pinned ones.
VERSIONS ?= 3.12-lowest 3.13-pinned
TESTS ?= $(QUICK)
test-versions: $(VERSIONS:%=.venv-%/.installed)
	for own in $(VERSIONS); do ".venv-$$own/bin/python" -m pytest $(TESTS) || exit; done

.venv-%/.installed: $(VENV)/.installed-uv
	micromamba create --quiet --yes --prefix "$(abspath $(@D))" --channel conda-forge \
		python=$(firstword $(subst -, ,$*))
	$(if $(findstring lowest,$*),$(call LOWEST,av hf mweralign parquet stoi),cat constraints.txt) >$(@D)/versions.txt
	"$(BIN)/uv" pip install --quiet --python $(@D) --constraint $(@D)/versions.txt --editable ".[hf,test]"
	touch $@

$(VENV)/.installed-uv: $(VENV)/.installed
	$(INSTALL) uv
	touch $@

# The short form, for CI: the lowest version of all but torch, over the usual environment.
test-lowest: $(VENV)/.installed-test
	$(call LOWEST) | grep -v ^torch >"$(VENV)/lowest.txt"
	"$(BIN)/pip" install --quiet --upgrade --no-deps --target "$(VENV)/lowest" --requirement "$(VENV)/lowest.txt"
	PYTHONPATH="$(abspath $(VENV))/lowest" "$(BIN)/pytest" -p no:platformdirs $(QUICK) \
		test/other_systems/test_windows.py test/test_layout.py test/text/test_text.py test/tts/test_text.py

# These two need no network on the machine with the GPU: see docs/systems.md.
DEVICE ?= cuda
WHEELS ?= .wheels
WHEELS_FOR ?= --python-version 3.12 --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64
UNCHECKED := silero-vad|safetensors|praatio|python-calamine|XlsxWriter
wheels: install
	rm -rf "$(WHEELS)"
	"$(BIN)/pip" wheel --quiet --no-deps --wheel-dir "$(WHEELS)" --constraint constraints.txt srt
	$(call REQUIREMENTS) | grep -Ev '^(torch|$(UNCHECKED))' | "$(BIN)/pip" download --quiet --dest "$(WHEELS)" $(WHEELS_FOR) \
		--only-binary :all: --find-links "$(WHEELS)" --constraint constraints.txt --requirement /dev/stdin \
		hypothesis pytest
	for name in numpy h5py $(WITHOUT); do rm "$(WHEELS)/$$name"-*; done  # the check reads no HDF5

check-gpu: export ESPST_TEST_DEVICE := $(DEVICE)
check-gpu: export PYTHONPATH := $(CURDIR):$(abspath $(WHEELS))/installed
check-gpu:
	[ ! -d "$(WHEELS)" ] || [ -d "$(WHEELS)/installed" ] || $(PYTHON) -m pip install --quiet --no-index \
		--no-deps --no-compile --target "$(WHEELS)/installed" "$(WHEELS)"/*.whl
	$(PYTHON) -m espst doctor
	$(PYTHON) -m pytest --quiet $(addprefix test/devices/test_,every_task.py pretrained.py hardware.py)
	$(PYTHON) benchmarks/device_speed.py --device $(DEVICE)
	for own in ctranslate2 faster_whisper; do [ ! -f "$(REFERENCES)/ctranslate2/.installed" ] || \
		$(PYTHON) benchmarks/against_$$own.py --device $(DEVICE) --repeats 1 || exit; done

# The Mboshi recipe is timed only if MBOSHI names the corpus.
bench: demo $(VENV)/.installed-dev references $(REFERENCES)/ctranslate2/.installed
	for own in against_espnet1 against_ctranslate2 against_faster_whisper against_kaldi start_up; do \
		"$(BIN)/python" benchmarks/$$own.py $(BENCH) || exit; done
	"$(BIN)/python" benchmarks/large_json.py
	"$(BIN)/python" benchmarks/busy_machine.py
	$(if $(MBOSHI),"$(BIN)/python" benchmarks/time_to_model.py --corpus "$(MBOSHI)")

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
references: $(addprefix $(REFERENCES)/,espnet1/.installed kaldi/.installed simuleval/.installed)

$(REFERENCES)/espnet1/.installed: references/espnet1-requirements.txt
	python3.11 -m venv "$(@D)"
	"$(@D)/bin/pip" install --quiet --requirement $<
	"$(@D)/bin/pip" install --quiet --no-warn-conflicts setuptools==65.5.0
	"$(@D)/bin/pip" install --quiet --no-deps --no-build-isolation chainer==6.0.0
	"$(@D)/bin/pip" install --quiet --no-deps espnet==202511
	touch $@

$(REFERENCES)/ctranslate2/.installed: references/ctranslate2-requirements.txt
	$(PYTHON) -m venv "$(@D)"
	"$(@D)/bin/pip" install --quiet --requirement $<
	touch $@

$(REFERENCES)/kaldi/.installed:
	@command -v micromamba >/dev/null || { echo "Kaldi and sclite need micromamba on PATH"; exit 1; }
	micromamba create --quiet --yes --prefix "$(abspath $(@D))" --channel conda-forge 'kaldi=*=cpu*' sctk
	touch $@

# It runs in espst's environment, whose versions its own requirements would lower.
$(REFERENCES)/simuleval/.installed: references/simuleval-requirements.txt $(VENV)/.installed
	"$(BIN)/pip" install --quiet --upgrade --no-deps --target "$(@D)" --requirement $<
	touch $@
