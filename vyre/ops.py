"""The standard ops: another name for the generated package `vyre_ops`, loaded on first use."""

import sys

from vyre_ops import *  # noqa: F403

# Submodules too, or `from vyre.ops.hash import crc32` would load a second copy of them.
for _name in [name for name in sys.modules if name.partition(".")[0] == "vyre_ops"]:
    sys.modules[_name.replace("vyre_ops", __name__, 1)] = sys.modules[_name]
