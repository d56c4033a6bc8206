PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: run install test test-slow lint

run: install  ## Compare methods on bundled data
	$(BIN)/python train.py -m dataset=checkerboard method=single,deep_ensemble,sane seed=0,1,2
	$(BIN)/python train.py -m dataset=toy_text method=single,deep_ensemble,single_ens K=3 seed=0,1,2

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@

test: install
	$(BIN)/python -m pytest -n 2 --dist worksteal -m "not slow"

test-slow: install  ## Launchers, killed sweeps and the installed package
	$(BIN)/python -m pytest -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
