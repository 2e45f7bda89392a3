"""From a camera's values under real light to what a pair's sensor would see."""
