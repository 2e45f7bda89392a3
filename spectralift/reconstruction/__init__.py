"""Reconstruction: from a few-band cube and a pair to a many-band cube."""
