"""Runs under differential privacy. `docs/privacy.md` states what is promised."""
