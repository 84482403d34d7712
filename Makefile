# Each target sets up its own environment in $(VENV). It needs Python 3.11 or later, and PyPI.
# On Windows, use WSL.
PYTHON ?= python3
VENV ?= .venv
# Compiling takes most of the tests' time, so JAX gets a part. JAX_TESTS=tests gives it all.
TESTS ?= -m "not slow"
JAX_TESTS ?= -m "both_backends and not slow" tests/layers tests/training tests/models/joint/test_equations.py tests/models/joint/test_fused.py
RESOLUTION ?= highest
UV = $(abspath $(VENV))/bin/uv
VENV_PYTHON = $(abspath $(VENV))/bin/python
SITE_PACKAGES = "import sysconfig; print(sysconfig.get_path('purelib'))"
# uv compiles no bytecode, so without a cache each process would compile TensorFlow again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo docs test test-all lint test-wheel test-install

demo: $(VENV)/installed-gensim
	$(VENV)/bin/cmw-keras demo

docs: $(VENV)/installed-docs
	$(VENV)/bin/mkdocs build

test: $(VENV)/installed-test
	KERAS_BACKEND=tensorflow $(VENV)/bin/pytest -q -n 2 --dist worksteal $(TESTS)
	KERAS_BACKEND=jax $(VENV)/bin/pytest -q -n 2 --dist worksteal $(JAX_TESTS)

test-all:
	$(MAKE) test TESTS=tests JAX_TESTS="-m both_backends"

lint: $(VENV)/installed-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/lint-imports --no-cache
	$(VENV)/bin/mypy

# The wheel's environment borrows the dependencies in $(VENV), and hides the extras among them.
test-wheel: $(VENV)/installed-test
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	mkdir "$$scratch/source"; cp -r cmw_keras README.md pyproject.toml setup.py "$$scratch/source"; \
	cd "$$scratch"; $(UV) build -q --wheel -p $(VENV_PYTHON) -o . source; \
	$(UV) venv -q -p $(VENV_PYTHON) env; $(UV) pip install -q -p env --no-deps *.whl; \
	{ $(VENV_PYTHON) -c $(SITE_PACKAGES); \
	  echo "import sys; sys.modules.update(gensim=None, sklearn=None, spacy=None)"; \
	} > "$$(env/bin/python -c $(SITE_PACKAGES))/borrowed.pth"; \
	env/bin/python "$(CURDIR)/tests/installed.py"

test-install: $(VENV)/bin/uv
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; cd "$$scratch"; \
	git clone -q "$(CURDIR)" source; $(UV) build -q --wheel -o . source; \
	$(UV) pip compile -q -p $(PYTHON) --resolution $(RESOLUTION) -o pins.txt source/setup.py; \
	for package in "$$scratch"/*.whl "git+file://$(CURDIR)"; do \
		cd "$$(mktemp -d -p "$$scratch")"; $(UV) venv -q -p $(PYTHON) env; \
		$(UV) pip install -q -p env -c ../pins.txt "$$package"; \
		env/bin/python "$(CURDIR)/tests/installed.py"; \
	done

$(VENV)/bin/uv:
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet uv

$(VENV)/installed-%: setup.py | $(VENV)/bin/uv
	$(UV) pip install --quiet --python $(VENV) --only-binary gensim --editable ".[$*]" || { \
		echo "If gensim has no wheel for this Python, delete $(VENV) and pass PYTHON=python3.13."; exit 1; }
	touch $@
