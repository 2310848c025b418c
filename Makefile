VENV ?= .venv
BIN := $(abspath $(VENV))/bin
EXAMPLE := docs/example-urls.txt
URLS ?= $(EXAMPLE)
JOBS ?= 5

.PHONY: help run test lint bench lock compiled redis test-programs clean

help:
	@echo 'make run [URLS=list.txt] [ARGS=...]  set up, and run every role on a list'
	@echo 'make test [ARGS=...]                 set up, and run the tests'
	@echo 'make test-programs                   install the programs without which some tests are skipped'
	@echo 'make lint                            ruff and mypy'
	@echo 'make bench [ARGS=...]                set up, and run the benchmarks'
	@echo 'make lock [ARGS=--upgrade]           bring requirements.lock in line with pyproject.toml'
	@echo 'make clean                           remove the virtual environment and caches; monitors stay'

run: $(VENV)/.run redis
ifneq ($(URLS),$(EXAMPLE))
	@# A list of your own takes the example's place.
	@"$(BIN)/urlpulse" $(ARGS) source remove $(notdir $(EXAMPLE)) >/dev/null 2>&1 || true
endif
	@# The hint must name the same store. A Redis URL may hold a password.
	@set -- $(ARGS); store=; while [ $$# -gt 0 ]; do case $$1 in \
		--data-dir | --namespace) store="$$store $$1 '$$2'" ;; \
		--data-dir=* | --namespace=*) store="$$store $${1%%=*} '$${1#*=}'" ;; \
		--redis-url | --redis-url=*) store="$$store --redis-url THE_SAME_URL" ;; \
		esac; shift; done; \
	echo "Ctrl-C stops it. In another terminal, try: $(VENV)/bin/urlpulse list$$store"
	@exec "$(BIN)/urlpulse" --source "$(URLS)" $(ARGS)

# More jobs than cores, since many tests wait. tests/conftest.py orders them for worksteal,
# and has them share their bytecode.
test: compiled redis
	PATH="$(BIN):$$PATH:/usr/sbin:/sbin" PYTHONDONTWRITEBYTECODE= pytest -n $(JOBS) --dist worksteal $(ARGS)

lint: $(VENV)/.dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy" --strict

bench: compiled redis
	@.ci/install bench-programs
	PATH="$(BIN):$$PATH:/usr/sbin:/sbin" python -m bench $(ARGS)

lock: $(VENV)/.made
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check uv
	"$(BIN)/uv" pip compile --quiet --universal --python-version 3.11 --extra dev --no-annotate \
		--custom-compile-command 'make lock' --output-file requirements.lock pyproject.toml $(ARGS)

# Where Python is told to write no bytecode, each of the tests' many processes would compile it all again.
compiled: $(VENV)/.dev
	@"$(BIN)/python" -m compileall -q -j 0 urlpulse

redis:
	@.ci/install redis

test-programs:
	@.ci/install test-programs

clean:
	rm -rf "$(VENV)" dist .hypothesis .mypy_cache .pytest_cache .ruff_cache .schemathesis

INSTALL = "$(BIN)/python" -m pip install --quiet --disable-pip-version-check --constraint requirements.lock

$(VENV)/.made:
	@.ci/install venv "$(VENV)"
	@touch $@

$(VENV)/.run: $(VENV)/.made pyproject.toml requirements.lock
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev: $(VENV)/.made pyproject.toml requirements.lock
	$(INSTALL) --editable '.[dev]'
	@touch $@ $(VENV)/.run
