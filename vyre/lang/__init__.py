"""The names that the pickles of vyre 0.1.0 refer to. Only `pickle` imports this package."""
