PYTHON ?= python3
BIN := .venv/bin
export LAB ?= $(HOME)/lab

.PHONY: setup run test lint format docs bench dist dist/doctor screenshots lab-up lab-test lab-down

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

# Statuses 1 and 3 are diagnoses, so the target has done its job.
run: setup
	@$(BIN)/doctor check --or-demo || { status=$$?; [ $$status = 1 ] || [ $$status = 3 ]; }

test: setup
	@fixtures/install-programs
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: setup
	$(BIN)/ruff check --fix --quiet --exit-zero
	$(BIN)/ruff format --quiet

docs: setup
	$(BIN)/python -m docs.generate

bench: setup
	$(BIN)/python -m benchmarks.explain_log
	$(BIN)/python -m benchmarks.propagation
	$(BIN)/python -m benchmarks.many_members
	$(BIN)/python -m benchmarks.node_cache
	$(BIN)/python -m benchmarks.tui_keys
	fixtures/lab/enter $(BIN)/python -m benchmarks.lab_check

screenshots: setup
	$(BIN)/python -m fixtures.screenshots

dist: dist/doctor
	standalone/verify

dist/doctor: setup
	$(BIN)/pip install --quiet --editable '.[dist]'
	$(BIN)/pyinstaller --noconfirm --log-level WARN standalone/doctor.spec

lab-up:
	fixtures/lab/up

lab-test: setup
	fixtures/lab/enter $(BIN)/python -m fixtures.faults $(FAULTS)

lab-down:
	fixtures/lab/down
