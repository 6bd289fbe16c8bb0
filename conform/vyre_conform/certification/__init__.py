"""Certification: grading a backend, and the certificate that records the result."""
