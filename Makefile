PYTHON ?= python3
VENV ?= .venv
RUN = $(VENV)/bin/python
# A machine with its own CUDA stack and no network can name its interpreter: make gpu-check GPU_PYTHON=python3
GPU_PYTHON ?= $(RUN)
GPU_TESTS = tests/backends/triton tests/standard tests/subscript tests/calls/test_import.py tests/calls/test_library.py \
	tests/array/test_export.py tests/compiler/test_fusion.py tests/runtime/test_mutation.py

.PHONY: demo test lint bench soak docs gpu-check

demo: $(VENV)/.base
	$(RUN) -m shadowarray

test: lint
	$(RUN) -m pytest -q -n auto --maxprocesses 8 --dist worksteal

lint: $(VENV)/.test
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy

bench: $(VENV)/.bench
	$(RUN) -m benchmarks $(SECTIONS) --output build/benchmarks

MINUTES ?= 20
soak: $(VENV)/.test
	$(RUN) -m tests.programs.soak $(MINUTES)

docs: $(VENV)/.base
	$(RUN) -m tools.api_reference docs/api.md

gpu-check: $(if $(filter $(RUN),$(GPU_PYTHON)),$(VENV)/.test)
	SHADOWARRAY_TEST_DEVICES=cuda $(GPU_PYTHON) -m pytest -q -k cuda $(GPU_TESTS) \
		$$($(GPU_PYTHON) -c "import xdist; print('-n auto')" 2>/dev/null)
	$(GPU_PYTHON) -m benchmarks.gpu

$(RUN):
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(RUN)
	$(RUN) -m pip install -q -c constraints.txt -e .
	touch $@

$(VENV)/.test $(VENV)/.bench: $(VENV)/.%: pyproject.toml constraints.txt | $(RUN)
	$(RUN) -m pip install -q -c constraints.txt -e ".[$*]"
	touch $@
