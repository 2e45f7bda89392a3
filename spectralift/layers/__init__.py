"""The layers of a delivery, in any container: which are bands, how they stack, and which pixels they flag."""
