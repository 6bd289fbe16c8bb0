"""Reading the TOML files that people write: any encoding, a schema, and faults at their lines."""
