# make bench races STORIES=stories.jsonl TEXT=text8 times on other text than the bundled sample.
STORIES ?= sample
TEXT ?= sample

.PHONY: test lint bench races kills

test:
	uv run pytest

lint:
	uv run ruff check .
	uv run ruff format --check .
	uv run mypy

bench:
	uv run benchmarks/wide.py --data $(TEXT)

races:
	uv run packages/troupe/benchmarks/cell.py race --data $(TEXT)
	uv run packages/troupe/benchmarks/cell.py scaling --data $(TEXT)
	uv run packages/babbling_baby/benchmarks/turns.py
	uv run packages/gridlm/benchmarks/cpu.py events
	uv run packages/gridlm/benchmarks/cpu.py walkers
	uv run packages/gridlm/benchmarks/cpu.py race $(STORIES)

kills:
	KILLS=20 uv run pytest tests/test_kills.py
