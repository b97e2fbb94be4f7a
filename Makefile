# Every target sets up what it needs: a virtual environment in .venv and a build in build/.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
# Prints the requirements that stand under the given keys of pyproject.toml.
REQUIREMENTS = $(BIN)/python -c "import tomllib; \
	print(*tomllib.load(open('pyproject.toml', 'rb'))$(1), sep='\n')"
PYTHRAN_DIR = $(BIN)/python -c "import importlib.util as u; \
	print(u.find_spec('pythran').submodule_search_locations[0])"
DEV_EXTRAS := $(VENV)/dev.txt $(VENV)/plot.txt $(VENV)/dask.txt
CTEST_FLAGS := --output-on-failure --no-tests=error

export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test check-arm bench docs build lint format clean

demo: build
	$(BIN)/python -m briskfit.bench

test: build $(DEV_EXTRAS)
	$(BIN)/ctest --test-dir build/dev $(CTEST_FLAGS)
	$(BIN)/python -m pytest $(ARGS)

# Checks the NEON kernels on an x86 machine. Needs Debian's g++-aarch64-linux-gnu and qemu-user.
check-arm: $(VENV)/build.txt
	$(BIN)/cmake -S . -B build/arm -G Ninja -DCMAKE_BUILD_TYPE=Release \
		-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
		-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_EXE_LINKER_FLAGS=-static \
		-DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 \
		-DBRISKFIT_EXTENSION=OFF -DBRISKFIT_KERNEL_CHECKS=ON \
		-DBRISKFIT_XSIMD_INCLUDE="$$($(PYTHRAN_DIR))"
	$(BIN)/cmake --build build/arm
	$(BIN)/ctest --test-dir build/arm $(CTEST_FLAGS)

bench: build $(VENV)/bench.txt
	$(BIN)/python -m pytest bench --benchmark-json=build/bench.json $(ARGS)

docs: build $(VENV)/docs.txt $(VENV)/plot.txt
	$(BIN)/mkdocs build --strict

# Recompiles only what has changed. Python sources are used in place.
build: $(VENV)/build.txt
	$(PIP) --no-build-isolation --config-settings=build-dir=build/dev \
		--config-settings=cmake.define.BRISKFIT_KERNEL_CHECKS=ON --editable .

CPP_FILES = $(shell find cpp tests -name '*.cpp' -o -name '*.h')

lint: build $(DEV_EXTRAS)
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
