"""The parts of a pair. Each is a frozen dataclass of arrays that checks and saves itself, without numba."""
