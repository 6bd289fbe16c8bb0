"""IR programs that belong to no op, for testing the validator, the optimiser and backends."""
