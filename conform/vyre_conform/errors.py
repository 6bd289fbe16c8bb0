"""The error that the harness reports as a finding about a backend."""

from vyre.errors import VyreError


class BackendFailure(VyreError):
    """The backend crashed, hung, or raised an error other than Unsupported."""
