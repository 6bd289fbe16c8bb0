"""The runtime: it checks a call's values, plans it, and runs it in windows on a backend."""
