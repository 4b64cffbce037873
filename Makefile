PYTHON ?= python3
VENV ?= .venv
RUN = $(VENV)/bin/python
# A machine with its own CUDA stack and no network can name its interpreter: make gpu-check GPU_PYTHON=python3
GPU_PYTHON ?= $(RUN)
# For test-versions: the oldest Python, which gets the oldest dependencies, and the newest.
OLDEST_PYTHON ?= python3.11
NEWEST_PYTHON ?= python3.14
OLDEST = build/oldest
NEWEST = build/newest
WITHOUT_TORCH = -m pytest -q --without-torch $(PYTEST_ARGS)
PYTEST_ARGS ?= -n auto --maxprocesses 8 --dist worksteal
WARNINGS = -Wall -Wextra -Wshadow -Werror -Wno-unused-parameter -Wno-missing-field-initializers
SANITISERS = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -g
CORE_SOURCES = setup.py $(wildcard shadowarray/_core/native/*)
BUILD_CORE = $(RUN) setup.py -q build_ext --inplace --force
CORE_TESTS = tests/core tests/runtime tests/subscript tests/namespace/test_work.py tests/runner/test_edge.py -k "not triton"

.PHONY: demo core sanitise test test-versions test-oldest test-newest lint bench soak docs gpu-check

demo: $(VENV)/.base
	$(RUN) -m shadowarray

# The build is optional, so it is the import that shows a failure.
core: $(VENV)/.test
	rm -f shadowarray/_core/_native*.so build/lib*/shadowarray/_core/_native*.so
	CFLAGS="$(WARNINGS)" $(BUILD_CORE)
	SHADOWARRAY_CORE=native $(RUN) -c "import shadowarray"

test: lint core
	SHADOWARRAY_CORE=native $(RUN) -m pytest -q $(PYTEST_ARGS)
	SHADOWARRAY_CORE=python $(RUN) -m pytest -q $(PYTEST_ARGS) $(CORE_TESTS)

# With GCC. AddressSanitizer holds freed memory back, so the tests of a process's size cannot run.
sanitise: $(VENV)/.test
	CFLAGS="$(SANITISERS)" LDFLAGS="$(SANITISERS)" $(BUILD_CORE)
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" PYTHONMALLOC=malloc \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 SHADOWARRAY_CORE=native \
		$(RUN) -m pytest -q --capture=sys tests/programs $(CORE_TESTS) -m "not process_size"; \
		status=$$?; $(BUILD_CORE); exit $$status

test-versions: test-oldest test-newest

# The array-api-extra that goes with the oldest array-api-compat ships no tests.
test-oldest: $(OLDEST)/.ready
	$(OLDEST)/bin/python $(WITHOUT_TORCH) -k "not (known_cause and array_api_extra)"

# The pinned NumPy must suit the oldest Python too, so it is not the newest.
test-newest: $(NEWEST)/.ready $(OLDEST)/.ready
	$(NEWEST)/bin/python -m pip install -q --upgrade numpy
	$(NEWEST)/bin/python $(WITHOUT_TORCH) --other-python=$(OLDEST)/bin/python

lint: $(VENV)/.test
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy

bench: $(VENV)/.bench
	$(RUN) -m benchmarks $(SECTIONS) --output build/benchmarks $(if $(NPBENCH),--npbench $(NPBENCH))

MINUTES ?= 20
soak: $(VENV)/.test
	$(RUN) -m tests.programs.soak $(MINUTES)

docs: $(VENV)/.base
	$(RUN) -m tools.api_reference docs/api.md
	$(RUN) -m tools.fusion_table docs/numpy.md

gpu-check: $(if $(filter $(RUN),$(GPU_PYTHON)),$(VENV)/.test)
	$(GPU_PYTHON) -m tools.gpu_check tests; status=$$?; $(GPU_PYTHON) -m tools.gpu_check benchmark && \
		$(GPU_PYTHON) -m tools.gpu_check programs $(if $(NPBENCH),--npbench $(NPBENCH)) && exit $$status

$(RUN):
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml $(CORE_SOURCES) | $(RUN)
	$(RUN) -m pip install -q -c constraints.txt -e .
	touch $@

$(VENV)/.bench: $(CORE_SOURCES)
$(VENV)/.test $(VENV)/.bench: $(VENV)/.%: pyproject.toml constraints.txt | $(RUN)
	$(RUN) -m pip install -q -c constraints.txt -e ".[$*]"
	touch $@

$(OLDEST)/.ready: $(CORE_SOURCES) pyproject.toml tools/floors.py
	$(OLDEST_PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/python tools/floors.py > $(OLDEST)/floors.txt
	$(OLDEST)/bin/python -m pip install -q -c $(OLDEST)/floors.txt -e ".[test-without-torch]"
	touch $@

$(NEWEST)/.ready: $(CORE_SOURCES) pyproject.toml constraints.txt
	$(NEWEST_PYTHON) -m venv --clear $(NEWEST)
	$(NEWEST)/bin/python -m pip install -q -c constraints.txt -e ".[test-without-torch]"
	touch $@
