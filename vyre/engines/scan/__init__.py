"""Scanning files: finding them, reading them in batches, and locating the matches in them."""
