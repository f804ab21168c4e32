# Every target sets up what it needs in .venv and .tools; nothing outside the checkout changes.
PYTHON ?= $(firstword $(foreach name,python3 python3.14 python3.13 python3.12 python3.11,$(shell \
	$(name) -c 'import sys; sys.version_info >= (3, 11) and print("$(name)")' 2>/dev/null)))
WORKERS ?= 4
# Idle threads of the maths libraries spin, and take the cores from the other workers.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
BIN := .venv/bin
# The tests start hundreds of processes, each of which would compile everything again.
unexport PYTHONDONTWRITEBYTECODE
PYTEST := $(ONE_THREAD) $(BIN)/pytest --dist loadfile --no-loadscope-reorder
# Slow outside systems, and stories of months in production.
SLOW := tests/outside tests/production
NEWER := $(CURDIR)/.tools/newer/bin

.PHONY: check test test-all test-outside lint bench results demo tools clean

# CONTRIBUTING.md says what each of these runs.
check: lint
	$(PYTEST) -n $(WORKERS) --quick -rfE --durations=5 $(PYTEST_ARGS)

test: lint tools
	$(PYTEST) -n $(WORKERS) $(SLOW:%=--ignore=%) $(PYTEST_ARGS)

test-all: test
	$(MAKE) test-outside

test-outside: .venv/installed-spark tools
	$(BIN)/python scripts/tools.py newer-stack for-spark
	if [ -x "$(NEWER)/prometheus" ] && [ -x "$(NEWER)/alertmanager" ]; \
	then PATH="$(NEWER):$$PATH" $(PYTEST) -n $(WORKERS) --ignore=tests/outside -m stack $(PYTEST_ARGS); \
	else echo "Skipped the tests on the newer Prometheus and Alertmanager, which are not in $(NEWER)."; fi
	$(PYTEST) -n $(WORKERS) $(SLOW) $(PYTEST_ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-spark tools
	$(BIN)/python scripts/tools.py for-spark
	$(BIN)/python -m benchmarks.speed $(ONLY)

# benchmarks/results/README.md says how to get the data.
results: .venv/installed-results
	$(ONE_THREAD) $(BIN)/python -m benchmarks.results.field --seeds 0 1 2 3 4
	$(ONE_THREAD) $(BIN)/python -m benchmarks.results.field_nannyml --seeds 0 1 2 3 4
	$(ONE_THREAD) $(BIN)/python -m benchmarks.results.scorecard --seeds 0 1 2 3 4 21 22 23 24 25

demo: .venv/installed
	$(BIN)/python scripts/tools.py prometheus alertmanager
	$(BIN)/daews demo

tools: | $(BIN)/pip
	$(BIN)/python scripts/tools.py

clean:
	rm -rf .venv .tools dist

$(BIN)/pip:
	$(if $(PYTHON),,$(error Install Python 3.11 or newer, or name it: make PYTHON=/path/to/python))
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --editable '.[dev,grounding,train]'
	touch $@ .venv/installed

# PySpark is large, so only the targets that run it install it.
.venv/installed-spark: .venv/installed-dev
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --editable '.[spark]'
	touch $@

# The figures depend on the models that this version trains.
.venv/installed-results: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check 'scikit-learn==1.9.*'
	touch $@
