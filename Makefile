PYTHON ?= python3

.PHONY: demo test check

demo: .venv/installed
	.venv/bin/resight demo

test: .venv-dev/installed
	.venv-dev/bin/pytest

check: .venv-dev/installed
	.venv-dev/bin/ruff check .
	.venv-dev/bin/ruff format --check .
	.venv-dev/bin/mypy
	.venv-dev/bin/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable .
	touch $@

.venv-dev/installed: pyproject.toml
	$(PYTHON) -m venv .venv-dev
	.venv-dev/bin/pip install --quiet --editable ".[dev]"
	touch $@
