# Each target sets up its own environment in $(VENV). It needs Python 3.11 or later, and PyPI.
PYTHON ?= python3
VENV ?= .venv
# Compiling takes most of the tests' time, so JAX gets a part. JAX_TESTS=tests gives it all.
JAX_TESTS ?= -m both_backends

.PHONY: demo test lint

demo: $(VENV)/installed-gensim
	$(VENV)/bin/cmw-keras demo

test: $(VENV)/installed-test
	KERAS_BACKEND=tensorflow $(VENV)/bin/pytest -q -n 2
	KERAS_BACKEND=jax $(VENV)/bin/pytest -q -n 2 $(JAX_TESTS)

lint: $(VENV)/installed-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed-%: setup.py | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --no-compile --editable ".[$*]"
	touch $@
