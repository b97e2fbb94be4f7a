# Every target sets up what it needs: a virtual environment in .venv and a build in build/.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
# Prints the requirements that stand under the given keys of pyproject.toml.
REQUIREMENTS = $(BIN)/python -c "import tomllib; \
	print(*tomllib.load(open('pyproject.toml', 'rb'))$(1), sep='\n')"

export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test bench build lint format clean

demo: build
	$(BIN)/python -m briskfit.bench

test: build $(VENV)/dev.txt
	$(BIN)/python -m pytest $(ARGS)

bench: build $(VENV)/bench.txt
	$(BIN)/python -m pytest bench $(ARGS)

# Recompiles only what has changed. Python sources are used in place.
build: $(VENV)/build.txt
	$(PIP) --no-build-isolation --config-settings=build-dir=build/dev --editable .

CPP_FILES = $(shell find cpp tests -name '*.cpp' -o -name '*.h')

lint: build $(VENV)/dev.txt
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/mypy

format: $(VENV)/dev.txt
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/clang-format -i $(CPP_FILES)

clean:
	rm -rf build dist $(VENV)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/build.txt: pyproject.toml | $(BIN)/python
	$(call REQUIREMENTS,['build-system']['requires']) > $@.new
	$(PIP) --upgrade pip
	$(PIP) cmake ninja -r $@.new
	mv $@.new $@

$(VENV)/%.txt: pyproject.toml | $(VENV)/build.txt
	$(call REQUIREMENTS,['project']['optional-dependencies']['$*']) > $@.new
	$(PIP) -r $@.new
	mv $@.new $@
