"""A pair, and its typed parts. Each part is a frozen dataclass of arrays that checks and saves itself."""
