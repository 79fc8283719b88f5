"""Crosses lists of flags into the runs of a sweep."""
