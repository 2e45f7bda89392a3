"""Real pairs: the two sides of a scene differ in position and exposure, and sometimes in what they show."""
