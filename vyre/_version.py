"""The one place that holds vyre's version."""

__version__ = "0.2.0"
