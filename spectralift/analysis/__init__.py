"""What is computed from a finished cube: metrics, statistics and previews."""

SRGB_NAMES = ("sR", "sG", "sB")
"""The bands of a derived sRGB colour. They hold codes, which a preview shows as they are."""
