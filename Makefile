PYTHON ?= python3
BIN := .venv/bin
KERNELS := src/mixtura/_kernels

.PHONY: demo test lint bench

demo: .venv/.core .venv/.kernels
	$(BIN)/mixtura fit examples/tone.csv --target tuned

test: .venv/.dev .venv/.kernels
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench .venv/.kernels
	$(BIN)/python -m benchmarks $(SUITES)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	@touch $@

# Numba notices a change to a kernel's own file, but not to a piece that it inlined from another.
.venv/.kernels: $(wildcard $(KERNELS)/*.py) | $(BIN)/python
	@rm -f $(KERNELS)/__pycache__/*.nb[ic]
	@touch $@
