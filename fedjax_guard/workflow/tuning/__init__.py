"""Searches for the training options that best trade accuracy against privacy and bytes."""
