PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
SPREAD = --numprocesses 2 --dist loadfile --no-loadscope-reorder
PYTEST = $(BIN)/python -m pytest $(SPREAD)

.PHONY: install demo test test-slow test-oldest test-gpu lint docs bench

install: $(VENV)/.installed

demo: install
	$(BIN)/uq-nlp demo

test: install
	$(PYTEST) -m "not slow"

test-slow: install
	$(PYTEST) -m slow

# A PYTHON that has the oldest PyTorch already, as conda's may, saves its download.
test-oldest:
	$(PYTHON) -m venv --system-site-packages .venv-oldest
	.venv-oldest/bin/python -m pip install --constraint constraints-oldest.txt --editable '.[test]'
	.venv-oldest/bin/python -m pytest $(SPREAD) -m "not slow"

test-gpu: install
	HF_HUB_OFFLINE=1 $(BIN)/python -m tests.gpu_table

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/mkdocs build --strict

bench: install
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python -m benchmarks

$(VENV)/.installed: setup.cfg constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
