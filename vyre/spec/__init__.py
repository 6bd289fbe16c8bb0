"""What an op, a helper and a domain are, as data, and reading the TOML files that describe them."""
