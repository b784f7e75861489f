PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test test-slow test-frameworks course lint bench

setup: .venv/installed

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	$(BIN)/python -m compileall -q autograder
	touch $@

.venv-%/installed: tests/%-requirements.txt
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --requirement $<
	touch $@

demo: setup
	$(BIN)/autograder demo

test: setup
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not (slow or frameworks or course)"

test-slow: setup .venv-ngshare/installed .venv-jupyterhub/installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m slow

test-frameworks: setup
	$(BIN)/python -m pip install --quiet --requirement tests/frameworks-requirements.txt
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m frameworks

course: setup
	$(BIN)/autograder audit
	$(BIN)/pytest --numprocesses 2 -m course

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python -m pip install --quiet --requirement benchmarks/requirements.txt
	$(BIN)/python -m benchmarks
