"""The `fedjax-guard` command, and what the experiments' commands share with it."""
