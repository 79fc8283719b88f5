"""The papers' experiments and the benchmarks. Each is a command: `python -m experiments.NAME`."""
