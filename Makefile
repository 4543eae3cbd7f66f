PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo docs test wheel-check

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable ".[learn,cluster,dev]"
	touch $@

demo: install
	$(BIN)/wattbound demo

# Fill the docs' figures from docs/results, and write the JSON Schemas.
docs: install
	$(BIN)/python -m wattbound.bench.fill_docs
	$(BIN)/python -m wattbound.schemas

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=src $(BIN)/lint-imports
	$(BIN)/pytest -n 2

# From another folder, a git URL with no extras and then the wheel with all of them must each run the demo, with its
# audit, and the verifier.
wheel-check:
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	git clone --quiet . "$$scratch/clone"; cd "$$scratch"; \
	$(PYTHON) -m venv env; \
	run() { \
		env/bin/wattbound demo --time-limit 1 >demo.txt 2>&1 || { cat demo.txt; exit 1; }; \
		grep -q "$$1" demo.txt; test -s wattbound-demo.html; test -s wattbound-demo-audit.html; \
		env/bin/wattbound gap dispatch-small --method mopso --proofs proofs >/dev/null; \
		$(PYTHON) -I -S proofs/verify.pyz proofs; \
	}; \
	env/bin/pip install --quiet "git+file://$$scratch/clone"; \
	env/bin/pip wheel --quiet --no-deps ./clone; rm -rf clone; \
	run "skipped hddl"; \
	env/bin/pip install --quiet torch==2.13.0; \
	env/bin/pip install --quiet --force-reinstall --no-deps wattbound-*.whl; \
	env/bin/pip install --quiet "$$(echo wattbound-*.whl)[learn,cluster]"; \
	run "^hddl-taught"
