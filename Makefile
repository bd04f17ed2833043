PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench install install-dev install-bench

demo: install
	$(BIN)/amodal demo --overwrite

test: install-dev
	$(BIN)/pytest

lint: install-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: install-bench
	$(BIN)/python benchmarks

# What pyproject.toml asks for, with the extras named as arguments.
define REQUIREMENTS
import sys, tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
extras = [line for name in sys.argv[1:] for line in project["optional-dependencies"][name]]
print(project["name"], *project["dependencies"], *extras, sep="\n")
endef
export REQUIREMENTS

# An environment that already holds all of that is left alone, and needs no network.
install-dev: EXTRA := dev
install-bench: EXTRA := bench
install install-dev install-bench: | $(BIN)/pip
	@needed=$$($(BIN)/python -c "$$REQUIREMENTS" $(EXTRA)) && echo "$$needed" \
		| $(BIN)/pip install --dry-run --no-index -c constraints.txt -r /dev/stdin >/dev/null 2>&1 \
		|| $(BIN)/pip install -c constraints.txt -e ".$(EXTRA:%=[%])"

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
