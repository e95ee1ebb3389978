PYTHON ?= python3
VENV ?= .venv
# Further requirements for a new environment, such as PINS="pandas==2.2.*".
PINS ?=
BIN := $(VENV)/bin
# Benchmarks time the BLAS kernels that this processor would choose for itself.
NATIVE_BLAS := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE

.PHONY: demo test lint bench docs

demo: $(VENV)/installed
	$(BIN)/shortlist select examples/auto-mpg.csv --target mpg --categorical origin

test: $(VENV)/has-test
	$(BIN)/pytest -q -n auto

lint: $(VENV)/has-test $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/has-peers
	$(NATIVE_BLAS) $(BIN)/python -m benchmarks $(SUITES)

docs: $(VENV)/has-docs
	$(BIN)/python docs/reference.py

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable . $(patsubst %,"%",$(PINS))
	touch $@

$(VENV)/has-%: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --editable ".[dask]" --group $* $(patsubst %,"%",$(PINS))
	touch $@
