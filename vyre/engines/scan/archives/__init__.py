"""Opening archives and compressed files with the host's libraries, within limits."""
