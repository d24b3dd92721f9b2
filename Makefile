PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# A strict editable install links each file, so it is redone when the list of files changes.
SOURCES := $(sort $(shell find api core search spaces trials -name '*.py'))
STAMP := $(firstword $(shell echo $(CURDIR) $(VENV) $(SOURCES) | cksum))
INSTALLED := build/installed-$(STAMP)
RUNNABLE := build/runnable-$(STAMP)
PIP := $(BIN)/pip install --quiet --constraint constraints.txt --config-settings editable_mode=strict

.PHONY: run test test-ray quick lint docs install

# A first search needs neither the vision extra nor the tools.
run: $(if $(wildcard build/installed-*),$(INSTALLED),$(RUNNABLE))
	$(BIN)/pairsmith run sim:multiview --out runs/multiview

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# The tests that need Ray, on the oldest release that pyproject.toml allows, or on RAY. It is installed to the side.
RAY ?= 2.53.0
test-ray: install
	test -d build/ray-$(RAY) || $(BIN)/pip install --quiet --no-deps --target build/ray-$(RAY) ray==$(RAY)
	PYTHONPATH=$(CURDIR)/build/ray-$(RAY) $(BIN)/pytest -m ray

quick: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/mkdocs build --strict --quiet

install: $(INSTALLED)

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(RUNNABLE): pyproject.toml constraints.txt $(VENV)/pyvenv.cfg
	$(PIP) --editable .
	touch $@

$(INSTALLED): pyproject.toml constraints.txt $(VENV)/pyvenv.cfg
	$(PIP) --editable ".[dev,formats,onnx,vision,vae]"
	rm -f build/installed-*
	touch $@
