"""Conformance: what holds ops and backends to their specs."""
