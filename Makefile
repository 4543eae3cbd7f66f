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

# From another folder, the wheel must run the demo, with its audit, and the verifier: with no extras, and then with all.
wheel-check:
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	git clone --quiet . "$$scratch/clone"; cd "$$scratch"; \
	$(PYTHON) -m venv env; \
	env/bin/pip wheel --quiet --no-deps "git+file://$$scratch/clone"; rm -rf clone; \
	env/bin/pip install --quiet wattbound-*.whl; \
	env/bin/wattbound demo --time-limit 1 >plain.txt 2>&1 || { cat plain.txt; exit 1; }; \
	grep -q "skipped hddl" plain.txt; test -s wattbound-demo.html; test -s wattbound-demo-audit.html; \
	env/bin/pip install --quiet torch==2.13.0; \
	env/bin/pip install --quiet "$$(echo wattbound-*.whl)[learn,cluster]"; \
	env/bin/wattbound gap dispatch-small --proofs proofs | grep "^hddl-taught"; \
	$(PYTHON) -I -S proofs/verify.pyz proofs
