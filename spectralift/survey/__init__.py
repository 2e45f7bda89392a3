"""What an even sample of the input shows: its bands, units, noise and clipping."""
