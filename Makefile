PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo airflow test test-all trials lint docs requirements peers bench hadoop-up hadoop-down

install: $(INSTALLED)

# pip compiles what it copies, but not an editable package, and PYTHONDONTWRITEBYTECODE would leave it to every start.
$(INSTALLED): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "crawltune needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	@echo "Installing into .venv. The first time, this takes a few minutes."
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-deps -r requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	$(BIN)/python -m compileall -q include/crawltune
	@touch $@

demo: install
	@$(BIN)/python -m dev.demo

PORT ?= 8080

# It starts a PostgreSQL of its own if that is installed. DATABASE_URL=postgresql://... or DATABASE_URL=sqlite chooses.
airflow: install
	@exec $(BIN)/python -m dev.airflow_server --port $(PORT)

# Many tests wait for delays and time-outs, so more run at once than there are cores. Each process would otherwise
# compile the same modules again.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest

test: install
	$(PYTEST) -m "not slow and not services" -n 3 --dist worksteal --hypothesis-profile quick

# With QUICK= it leaves out what `make test` has run, except the properties, which get their whole budget here.
# Airflow's tests run beside Hadoop's: see the groups in tests/conftest.py.
QUICK ?= test
test-all: install $(QUICK)
	$(PYTEST) -m "(slow or hypothesis) and not services and not trial" -n 3 --dist loadgroup --durations 10
	$(PYTEST) -m "services and not trial" -n 2 --dist loadgroup --no-loadscope-reorder --durations 20

trials: install
	$(PYTEST) -m trial

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/crawltune settings > docs/settings.md

requirements:
	$(PYTHON) -m dev.requirements

.venv-peers/.installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet -r $<
	@touch $@

# Needs Go 1.25 or later.
.peers/colly: $(wildcard benchmarks/peers/colly/*)
	go build -C benchmarks/peers/colly -o "$(CURDIR)/$@"

peers: .venv-peers/.installed .peers/colly

# SAMPLES=FILE puts real pages on the large web.
LARGE := --web large $(if $(SAMPLES),--samples $(SAMPLES))
bench: install peers
	$(BIN)/python -m compileall -q include/crawltune
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.speed $(LARGE)
	$(BIN)/python -m benchmarks.speed $(LARGE) --late
	$(BIN)/python -m benchmarks.speed --web docs
	$(BIN)/python -m benchmarks.speed --web listing
	$(BIN)/python -m benchmarks.speed $(LARGE) --hosts 20 --pages 300 --delay 0.1

# NODES=3 starts three DataNodes and NodeManagers, HA=1 a NameNode pair, HTTPFS=1 a gateway, and SECURE=1 a KDC.
hadoop-up:
	@$(PYTHON) dev/hadoop/cluster.py up --nodes $(or $(NODES),1) \
		$(if $(filter 1,$(HA)),--ha) $(if $(filter 1,$(HTTPFS)),--httpfs) $(if $(filter 1,$(SECURE)),--secure)

.PHONY: hadoop-failover
hadoop-failover:
	@$(PYTHON) dev/hadoop/cluster.py failover

hadoop-down:
	@$(PYTHON) dev/hadoop/cluster.py down
