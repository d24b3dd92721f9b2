PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# A strict editable install links each file, so it is redone when the list of files changes.
SOURCES := $(sort $(shell find api core search spaces trials -name '*.py'))
INSTALLED := build/installed-$(firstword $(shell echo $(CURDIR) $(VENV) $(SOURCES) | cksum))

.PHONY: run test quick lint install

run: install
	$(BIN)/pairsmith run sim:multiview --out runs/multiview

test: install
	$(BIN)/pytest

quick: install
	$(BIN)/pytest -m "not slow"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(INSTALLED): pyproject.toml constraints.txt $(VENV)/pyvenv.cfg
	$(BIN)/pip install --quiet --constraint constraints.txt --config-settings editable_mode=strict --editable ".[dev]"
	rm -f build/installed-*
	touch $@
