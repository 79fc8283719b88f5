"""Settles how options combine, and checks a study against its data before it starts."""
