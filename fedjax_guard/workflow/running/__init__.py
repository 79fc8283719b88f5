"""Trains on prepared rows: the engine that a config names, its rounds, and what they cost."""
