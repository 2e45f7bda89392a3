"""Stored cubes, the dictionary registry, job records and the queue."""
