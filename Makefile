# `make lab`, `make quick` and `make test` need only Python 3.11+ and make. `make lint` and `make bundle` also need Node.
PYTHON ?= python3
VENV := .venv
BIN := $(abspath $(VENV))/bin
# An editable install copies the bundle, so it is installed again whenever that changes.
INSTALLED_FROM := pyproject.toml labextension/bundle-stamp.json
# The folder that `make lab` serves. Try your own: make lab PROJECT=~/my-project
PROJECT ?= notebooks

PYTEST := "$(BIN)/python" -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: lab quick test lint bundle

lab: $(VENV)/.installed
	PATH="$(BIN):$$PATH" "$(BIN)/jupyter" lab $(if $(filter 0,$(shell id -u)),--allow-root) $(LAB_ARGS) \
		$(if $(filter notebooks,$(PROJECT)),--LabApp.default_url=/lab/tree/shop/tour.ipynb) $(PROJECT)

# The tests that start no browser, kernel or other process.
quick: $(VENV)/.installed-dev
	$(PYTEST) -m 'not spawns and not local_model' $(PYTEST_ARGS)

test: $(VENV)/.installed-dev
	"$(BIN)/python" -m tests.support.chromium
	"$(BIN)/python" -m tests.support.environments
	$(PYTEST) $(PYTEST_ARGS)

lint: $(VENV)/.installed-dev labextension/node_modules
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	for system in win32 darwin; do "$(BIN)/mypy" --platform $$system jupyter_wes || exit; done
	"$(BIN)/lint-imports"
	cd labextension && npm run --silent check

bundle: labextension/node_modules | $(VENV)/.installed
	cd labextension && PATH="$(BIN):$$PATH" npm run --silent build

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "jupyter_wes needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: $(INSTALLED_FROM) | $(VENV)/pyvenv.cfg
	"$(BIN)/python" -m pip install --quiet --editable '.[lessons]'
	touch $@

$(VENV)/.installed-dev: $(INSTALLED_FROM) | $(VENV)/pyvenv.cfg
	"$(BIN)/python" -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.installed

labextension/node_modules: labextension/package-lock.json
	cd labextension && npm ci --silent
	touch $@
