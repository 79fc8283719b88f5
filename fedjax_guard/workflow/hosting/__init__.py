"""One run over several hosts. `docs/scaling-out.md` says who holds what."""
