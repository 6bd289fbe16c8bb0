"""The runtime: it runs launch plans on a backend, and holds the memory of their results."""
