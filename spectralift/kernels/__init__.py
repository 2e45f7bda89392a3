"""Compiled passes over arrays. Each takes arrays, fills an output that the caller owns and frees the GIL."""
