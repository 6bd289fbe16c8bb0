"""Turns a domain that vyre 0.1.0 pickled into today's."""

from dataclasses import fields
from typing import Any

from vyre.spec import domains
from vyre_ops._catalog import CATALOG

_STANDARD_THEN = ("finite_field", "padic", "tropical")


class DomainSpec:
    """Receives the stored fields of a domain's file."""


class Domain(domains.Domain):
    """A standard domain loads by its name. A pack's loads from its stored spec."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        stored = vars(state["_spec"])
        keys = {each.name for each in fields(domains.DomainSpec)} & stored.keys()
        if stored["name"] in _STANDARD_THEN:
            spec = CATALOG.domains()[stored["name"]]
        else:
            spec = domains.DomainSpec(**{key: stored[key] for key in keys})
        vars(self).update(vars(spec(**dict(state["_arguments"]))))
