PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
AUTOGLUON := .venv-autogluon

.PHONY: run install test test-slow lint bench bench-quality gpu-check reproduce-tables tables

run: $(VENV)/.package  ## Compare methods on bundled data
	$(BIN)/python train.py -m dataset=checkerboard method=single,deep_ensemble,sane seed=0,1,2
	$(BIN)/python train.py -m dataset=toy_text method=single,deep_ensemble,single_ens K=3 seed=0,1,2

install: $(VENV)/.installed  ## The package with its extras and the tools for development

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.package: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@ $(VENV)/.package

test: install
	$(BIN)/python -m pytest -n 2 --dist worksteal -m "not slow"

test-slow: install  ## Launchers, resuming in new processes, compiling, and the installed package
	$(BIN)/python -m pytest -n 2 --dist worksteal -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

bench: install
	$(BIN)/python scripts/benchmark.py $(CASES) $(if $(JSON),--json "$(JSON)")

$(AUTOGLUON)/.installed:  # It pins other versions of our dependencies, so it has an environment of its own.
	$(PYTHON) -m venv $(AUTOGLUON)
	$(AUTOGLUON)/bin/python -m pip install "autogluon.tabular[lightgbm,catboost,xgboost,fastai]==1.6.3"
	touch $@

bench-quality: install $(AUTOGLUON)/.installed  ## Hours on a CPU. It resumes.
	$(BIN)/python -m pip install --editable ".[peers]"
	$(BIN)/python scripts/benchmark_quality.py --autogluon $(AUTOGLUON)/bin/python $(WITH)

gpu-check: $(VENV)/.package  ## It skips what needs an extra that is not installed
	$(BIN)/python scripts/gpu_check.py

on = $(filter-out 0 false no,$(1))

reproduce-tables: install  ## docs/reproducing.md describes the variables
	$(BIN)/python -m ensembles reproduce $(strip $(if $(BUDGET),--budget "$(BUDGET)") $(if $(TABLES),--tables "$(TABLES)") \
		$(if $(ONLY),--only "$(ONLY)") $(if $(TUNE),--tune "$(TUNE)") $(if $(SEEDS),--seeds "$(SEEDS)") \
		$(if $(TIME),--time-limit "$(TIME)") $(if $(SHARD),--shard "$(SHARD)") \
		$(if $(call on,$(HEADLINE)),--headline) $(if $(call on,$(EXACT)),--exact) \
		$(if $(call on,$(ALL)),--all) $(if $(call on,$(MISSING)),--missing) $(if $(call on,$(DRY_RUN)),--dry-run) $(WITH))

tables: install
	$(BIN)/python -m ensembles tables $(if $(BUDGET),--budget "$(BUDGET)") $(if $(ADD),--add "$(ADD)")
