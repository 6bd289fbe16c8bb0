"""OpSpec: an op's definition, which can be called."""

from collections.abc import Collection, Hashable
from typing import Any

from vyre.calls import calling, variadic
from vyre.errors import VyreError
from vyre.ir import Program
from vyre.plan.programs import own_program
from vyre.plan.shapes import settled
from vyre.spec.definition import Definition, Setting


class OpSpec(Definition):
    """One version of one op. Its fields are the keys of its spec.toml."""

    def __call__(self, /, *args: object, **named: object) -> Any:
        """Runs the op, as its function does."""
        return (variadic.call if self.variadic else calling.call)(self, args, named)

    def program(
        self,
        /,
        *,
        variant: str | None = None,
        workgroup_size: int | None = None,
        **settings: Setting,
    ) -> Program:
        """Returns the op's IR. `settings` name types, compile-time parameters and constants."""
        if workgroup_size is not None and workgroup_size < 1:
            raise VyreError(
                f"a workgroup cannot have {workgroup_size} invocations", "use 1 or more"
            )
        if not all(isinstance(value, Hashable) for value in settings.values()):
            raise VyreError("a setting is a list or the like", "pass a table as a tuple")
        complete = settled(self, tuple(settings.items()))
        return own_program(self, complete, variant, workgroup_size)

    def wgsl(self, /, *, features: Collection[str] = (), **specialisation: Any) -> str:
        """Returns the shader of `program(**specialisation)` for a device with those features."""
        from vyre.codegen.wgsl import lower

        return lower(self.program(**specialisation), features).text
