"""Repairs a user's table, and gives it back as it came but for the cells and labels flagged."""

from fedjax_guard.workflow.cleaning.table import Repaired, repair

__all__ = ["Repaired", "repair"]
