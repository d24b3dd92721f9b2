PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# A strict editable install links each file, so it is redone when the list of files changes.
SOURCES := $(sort $(shell find api core search spaces trials -name '*.py'))
STAMP := $(firstword $(shell echo $(CURDIR) $(VENV) $(SOURCES) | cksum))
INSTALLED := build/installed-$(STAMP)
RUNNABLE := build/runnable-$(STAMP)
PIP := $(BIN)/pip install --quiet --constraint constraints.txt --config-settings editable_mode=strict

.PHONY: run test quick lint install

# A first search needs neither the vision extra nor the tools.
run: $(if $(wildcard build/installed-*),$(INSTALLED),$(RUNNABLE))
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

$(RUNNABLE): pyproject.toml constraints.txt $(VENV)/pyvenv.cfg
	$(PIP) --editable . torch==2.13.0
	touch $@

$(INSTALLED): pyproject.toml constraints.txt $(VENV)/pyvenv.cfg
	$(PIP) --editable ".[dev,vision,vae]" torch==2.14.1 torchvision==0.29.1
	rm -f build/installed-*
	touch $@
