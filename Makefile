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
PRINT_SITE := import sysconfig; print(sysconfig.get_path('platlib'))
CPUS := Nehalem Haswell
COMMA := ,
THREADED_TESTS := tests/common/test_threads.py tests/kmeans tests/neighbors tests/svm tests/trees \
	tests/models tests/ga/test_ga_tuning.py
CTEST_FLAGS := --output-on-failure --no-tests=error

export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test check-all check-asan check-tsan check-x86 check-arm bench sweep limits docs build lint format clean

demo: build
	$(BIN)/python -m briskfit.bench

test: build $(DEV_EXTRAS)
	$(BIN)/ctest --test-dir build/dev $(CTEST_FLAGS)
	$(BIN)/python -m pytest $(ARGS)

check-all: check-asan check-tsan check-x86 check-arm

# Installs a wheel, built with the given settings, in build/NAME/env. That borrows the other
# packages from .venv.
define INSTALL_WHEEL
	$(BIN)/python -m venv --clear --without-pip build/$(1)/env
	$(BIN)/python -c "$(PRINT_SITE)" > "$$(build/$(1)/env/bin/python -c "$(PRINT_SITE)")/dev.pth"
	$(PIP) --no-deps --no-build-isolation --ignore-installed --prefix build/$(1)/env $(2) \
		--config-settings=build-dir=build/$(1) \
		--config-settings=cmake.define.BRISKFIT_KERNEL_CHECKS=ON .
endef
SANITIZED = --config-settings=cmake.build-type=None --config-settings=install.strip=false \
	--config-settings=cmake.define.CMAKE_CXX_COMPILER=g++ \
	--config-settings=cmake.define.BRISKFIT_SANITIZE=$(1)
# Python is not built with the sanitizer, so its library must load first, and C++'s before a throw.
PRELOAD = LD_PRELOAD="$$(g++ -print-file-name=$(1).so) $$(g++ -print-file-name=libstdc++.so)"
SANITIZED_PYTEST := -m pytest --capture=sys -m "not caps_memory and not huge"

# Python keeps memory at exit. joblib would take a larger quarantine in a worker for a leak.
check-asan: build $(DEV_EXTRAS)
	$(call INSTALL_WHEEL,asan,$(call SANITIZED,address$(COMMA)undefined))
	$(BIN)/ctest --test-dir build/asan $(CTEST_FLAGS) -R kernel_checks
	$(call PRELOAD,libasan) ASAN_OPTIONS=detect_leaks=0:quarantine_size_mb=32 \
		build/asan/env/bin/python $(SANITIZED_PYTEST) $(ARGS)

# The sanitizer's memory map needs addresses that are not randomised. It cannot follow OpenBLAS's
# threads, which are not built with it, or a fork. Real data would take it many minutes more.
check-tsan: build $(DEV_EXTRAS)
	$(call INSTALL_WHEEL,tsan,$(call SANITIZED,thread))
	setarch -R env $(call PRELOAD,libtsan) OPENBLAS_NUM_THREADS=1 \
		TSAN_OPTIONS=halt_on_error=1:suppressions=$(CURDIR)/tests/tsan_suppressions.txt \
		BRISKFIT_DATA=build/none build/tsan/env/bin/python $(SANITIZED_PYTEST) -k "not fork" \
		$(or $(ARGS),$(THREADED_TESTS))

# Runs each estimator on CPUs without AVX, and without AVX-512. Needs Debian's qemu-user.
# NumPy's AVX2 argsort fails under qemu 7.2, with or without briskfit.
check-x86: build $(DEV_EXTRAS)
	$(call INSTALL_WHEEL,dev)
	for cpu in $(CPUS); do \
		env -u OPENBLAS_CORETYPE BRISKFIT_SEEDS=0:20 NPY_DISABLE_CPU_FEATURES=X86_V3 \
			qemu-x86_64 -cpu $$cpu build/dev/env/bin/python -m pytest \
			tests/common/test_differential.py tests/saved || exit; \
	done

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

sweep: build $(VENV)/bench.txt
	$(BIN)/python bench/sweep.py --json build/sweep.json $(ARGS)

limits: build $(VENV)/bench.txt
	$(BIN)/python bench/limits.py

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
