"""The Jinja environment of everything that vyre generates."""

from functools import cache

import jinja2

from vyre.resources import TEMPLATES


@cache
def environment() -> jinja2.Environment:
    """Loads from the package's templates. A name that a template lacks is an error."""
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
