PYTHON ?= python3
# The ends of the range that test-versions tries. NEWEST_PYTHON may name an installed one.
OLDEST_PYTHON ?= python3.11
NEWEST_PYTHON ?= .tools/python-3.15/bin/python
BIN := .venv/bin
UV := .tools/uv/bin/uv
PYTEST = pytest -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)
# Without bytecode, every start would parse all of its libraries again.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(PATH):$(CURDIR)/.tools/redis/bin:$(CURDIR)/.tools/caddy/bin

.PHONY: serve test test-slow kernels bytecode lint bench openapi pins setup torture image check-compose
.PHONY: test-pyg check-wheels test-versions test-lowest test-newest test-tools redis caddy chromium firefox

serve: .venv/.runtime
	$(BIN)/graphkin serve $(ARGS)

test: $(UV)
	$(MAKE) -j4 lint test-tools bytecode kernels
	$(BIN)/$(PYTEST) -m "not slow"

test-slow: setup test-tools
	$(BIN)/$(PYTEST) -m slow

# Or each server that the first tests start would compile the same kernels at the same time.
kernels: setup
	$(BIN)/python -c "from graphkin_service.cli import compiling as c; c.compile_ahead(c.Settings())"

# Or each of pytest's workers would parse every library and test for itself.
bytecode: setup
	$(BIN)/pytest --collect-only -qq >/dev/null || true

test-versions: test-lowest test-newest

test-lowest: test-tools .tools/lowest/.installed
	.tools/lowest/bin/$(PYTEST)

test-newest: test-tools .tools/newest/.installed
	.tools/newest/bin/$(PYTEST)

# Outside `make test`, since PyTorch takes gigabytes.
test-pyg: .tools/pyg/.installed
	.tools/pyg/bin/pytest --confcutdir=tests/readers tests/readers/test_pytorch_geometric.py

.tools/pyg/.installed: client/pyproject.toml | $(UV)
	$(UV) venv -q --clear --python $(PYTHON) $(@D)
	$(UV) pip install -q --python $(@D)/bin/python torch==2.13.0 torch_geometric pytest -e ./client
	touch $@

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/hadolint Dockerfile

bench: setup
	$(BIN)/python -m benchmarks $(ARGS)

torture: setup redis
	KILLS=20 $(BIN)/pytest tests/service/test_crashes.py

image:
	sh scripts/check-image.sh

check-compose: .tools/compose
	.tools/compose/bin/docker-compose --profile cluster config --quiet

.tools/compose:
	micromamba create -q -y -p $(CURDIR)/$@ --override-channels -c conda-forge docker-compose

openapi: setup
	$(BIN)/graphkin openapi > openapi/openapi.json

pins: $(UV)
	$(UV) pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--extra chem --extra cluster --extra formats pyproject.toml -o requirements.txt
	$(UV) pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--extra chem --extra cluster --extra formats --group dev -c requirements.txt pyproject.toml -o requirements-dev.txt
	$(MAKE) check-wheels

check-wheels: setup
	$(BIN)/pytest tests/check_wheels.py

setup: .venv/.dev

# One at a time, as apt takes a lock.
test-tools:
	$(MAKE) -j1 redis caddy chromium firefox .tools/python-client .tools/typescript-client

redis:
	@command -v redis-server >/dev/null || sh scripts/install-server.sh redis-server .tools/redis

caddy:
	@command -v caddy >/dev/null || sh scripts/install-server.sh caddy .tools/caddy

chromium:
	@command -v chromium-headless-shell >/dev/null || sh scripts/install-chromium.sh || command -v chromium

firefox:
	@command -v firefox >/dev/null || sh scripts/install-firefox.sh

# On its own, since it needs older releases of httpx and typer than ours.
.tools/python-client: | $(UV)
	$(UV) venv -q --clear --relocatable --python $(PYTHON) $@.new
	$(UV) pip install -q --python $@.new/bin/python openapi-python-client==0.29.1
	mv $@.new $@

# Its test is skipped on a machine without Node.
.tools/typescript-client:
	@! command -v npm >/dev/null || npm install --silent --no-audit --no-fund --no-package-lock \
		--prefix $@ openapi-typescript@7.13.0 typescript@5.9.3

.tools/python-%/bin/python:
	micromamba create -q -y -p $(CURDIR)/.tools/python-$* --override-channels -c conda-forge python=$*

# Only the product's own dependencies are held at their lower bounds; the tests' tools fit around.
.tools/lowest/.installed: pyproject.toml | $(UV)
	$(UV) venv -q --clear --python $(OLDEST_PYTHON) $(@D)
	$(UV) pip compile -q --python $(@D)/bin/python --resolution lowest-direct --only-binary :all: \
		--no-deps --extra chem --extra cluster --extra formats pyproject.toml > $(@D)/bounds.txt
	$(UV) pip install -q --python $(@D)/bin/python -c $(@D)/bounds.txt --group test -e ".[chem,cluster,formats]"
	touch $@

# The tests' peers may have no wheels yet, and optimising their C++ would take many minutes.
.tools/newest/.installed: pyproject.toml | $(UV) $(filter .tools/%,$(NEWEST_PYTHON))
	$(UV) venv -q --clear --python $(NEWEST_PYTHON) $(@D)
	CFLAGS=-O0 CXXFLAGS=-O0 $(UV) pip install -q --python $(@D)/bin/python --group test \
		-e ".[chem,cluster,formats]"
	touch $@

$(UV):
	sh scripts/install-uv.sh $(PYTHON)

$(BIN)/python: | $(UV)
	$(UV) venv -q --python $(PYTHON) .venv

.venv/.runtime: pyproject.toml requirements.txt | $(BIN)/python
	$(UV) pip install -q --python $(BIN)/python -c requirements.txt -e ".[chem,formats]"
	touch $@

.venv/.dev: pyproject.toml requirements-dev.txt | $(BIN)/python
	$(UV) pip install -q --python $(BIN)/python -r requirements-dev.txt -e .
	touch $@
