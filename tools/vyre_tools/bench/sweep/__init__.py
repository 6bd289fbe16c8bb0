"""The sweep: seeded everyday work, timed beside PyTorch and CuPy."""
