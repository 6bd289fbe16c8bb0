"""Scanning files: finding them, reading them in batches, and placing what is found."""
