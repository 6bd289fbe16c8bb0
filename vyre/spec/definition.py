"""An op as data: what a spec.toml says, once it has been checked."""

from __future__ import annotations

import keyword
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from vyre.errors import VyreError, suggest
from vyre.ir.nodes import Failure
from vyre.ir.types import INTEGERS, Type

if TYPE_CHECKING:
    from vyre.spec.catalog import Catalog
    from vyre.spec.domains import Domain

Setting = Type | bool | str | int
"""What a type variable, a compile-time parameter or a constant is set to."""

Constant = int | tuple[int, ...]
MAX_CONSTANT_BITS = 256

BATCHED = "batched"
"""The flag that says whether a call has offsets."""
MORE = "more"
"""The parameter that says whether another window follows."""
IGNORING: dict[str, Setting] = {"errors": "ignore"}
"""The setting under which an elementwise op does not check its requirements."""


@dataclass(frozen=True)
class Law:
    """An algebraic law that an op obeys, with the values and the other ops that it mentions."""

    name: str
    element: float | None = None
    low: float | None = None
    high: float | None = None
    op: str | None = None
    dual: str | None = None
    over: Literal["integers", "floats"] | None = None

    def covers(self, type: Type) -> bool:
        """Whether it is claimed where the op's first input has this type."""
        return self.over in (None, "floats" if type.floating else "integers")


@dataclass(frozen=True)
class Port:
    """An input, an output or a scratch buffer. `type` and `length` are kernel expressions.

    An output is shaped `like` an input or by the formula `shape`, or is flat with a `length`, or is
    as long as its kernel says, within a `capacity` or near an `estimate`. With none of those it is
    one value.
    """

    name: str
    type: str
    length: str | None = None
    like: str | None = None
    clear: bool = True
    capacity: str | None = None
    estimate: str | None = None
    columns: int | None = None
    cuts: str | None = None
    """These are the offsets of the records of that input or output."""
    per_record: bool = False
    masks: str | None = None
    """This marks the good records, and the others are empty in that output."""
    shape: str | None = None
    default: float | None = None
    """The one value of an input that a call leaves out."""

    @property
    def counted(self) -> bool:
        """Whether the data decide its length."""
        return bool(self.capacity or self.estimate)

    def takes_as_bytes(self, value: object) -> bool:
        """Whether an example's value for this input stands for bytes."""
        return self.type == Type.BYTES or _holds(str, value)


@dataclass(frozen=True)
class Parameter:
    """A further argument. Kernels read a value, and the layout one that is `shaping`."""

    name: str
    kind: Literal["value", "shaping", "flag", "choice", "type"]
    choices: tuple[str | bool, ...] = ()
    type: str | None = None
    default: bool | float | str | None = None
    widens: Mapping[str, str] | None = None
    """Where the other parameters have these values, a default integer type gets `bits` bits."""
    bits: int = 64

    @property
    def selects(self) -> bool:
        """Whether each of its values has a program of its own."""
        return self.kind not in ("value", "shaping")

    def default_for(self, settings: Mapping[str, Setting]) -> Setting | float | None:
        """Its default, which for a type may follow from the settings that come before it."""
        if self.kind != "type" or self.default is None:
            return self.default
        named = settings.get(str(self.default), str(self.default))
        if self.widens is None or not self.widens.items() <= settings.items():
            return named
        if named not in INTEGERS or (own := Type(str(named))).bits >= self.bits:
            return named
        wide = Type(f"{'I' if own.signed else 'U'}{self.bits}")
        return wide if wide in self.choices else named


@dataclass(frozen=True)
class Contracts:
    """What an op needs of a domain and gives in return. `elements` names the inputs in it."""

    requires: tuple[str, ...] = ()
    provides: tuple[str, ...] = ()
    elements: tuple[str, ...] = ()

    @cached_property
    def functions(self) -> list[str]:
        """The functions of the domain that the kernel calls."""
        return [x for x in self.requires if "." not in x and x != "order" and not x.isupper()]


@dataclass(frozen=True)
class Precondition:
    """A condition, and what to say to a call that does not meet it."""

    condition: str
    failure: Failure


@dataclass(frozen=True)
class _Pass:
    when: str | None = field(default=None, kw_only=True)
    """A compile-time condition, without which the pass is left out."""


@dataclass(frozen=True)
class KernelPass(_Pass):
    """Dispatches `groups` workgroups of a kernel function."""

    kernel: str
    groups: str
    scalar: str | None = None
    """A compile-time condition, under which each invocation is a workgroup of its own."""


@dataclass(frozen=True)
class OpPass(_Pass):
    """Runs another op on this op's buffers."""

    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    parameters: Mapping[str, bool | int | str] = field(default_factory=dict)


@dataclass(frozen=True)
class ClearPass(_Pass):
    """Sets a buffer to zero."""

    clear: str


@dataclass(frozen=True)
class RepeatPass(_Pass):
    """Runs passes up to `repeat` times; with `again`, only while each round raises that flag."""

    repeat: str
    passes: tuple[AnyPass, ...]
    counter: str = "round"
    again: str | None = None


AnyPass = KernelPass | OpPass | ClearPass | RepeatPass


@dataclass(frozen=True)
class Variant:
    """A tuned form of an op, for devices with the features that it `requires`.

    Its kernel and constants add to the op's own. Its passes, with their buffers, replace them.
    """

    name: str
    requires: tuple[str, ...]
    kernel: str = ""
    constants: Mapping[str, Constant] = field(default_factory=dict)
    buffers: tuple[Port, ...] = ()
    passes: tuple[AnyPass, ...] = ()
    workgroup_size: int | None = None
    when: str | None = None
    """A compile-time condition, without which the op does not have this variant."""
    workgroup_sizes: tuple[int, ...] = ()

    @property
    def is_for_cpus(self) -> bool:
        """Whether it requires a CPU, and so may have loops that are too long for a GPU's driver."""
        return "cpu" in self.requires

    @property
    def hardware(self) -> frozenset[str]:
        """The features that it requires and without which a device would take too long over it."""
        return frozenset(self.requires) & {"cpu", "fma", "f64", "tensor_cores"}

    @property
    def only_passes_on(self) -> bool:
        """Whether it changes nothing but the variants of the ops that run as its passes."""
        return not (self.kernel or self.constants or self.passes or self.workgroup_size)


@dataclass(frozen=True)
class Window:
    """How an op takes inputs that are larger than one binding.

    The inputs in `split` are cut, and what each window gives of the outputs there is appended. Each
    key of `carry` is a buffer that holds what the previous window left in the buffer that it names,
    and is empty in the first. The op `merge` combines the windows' `runs`, two windows at a time.
    With `records`, a batch may be cut between its records.

    `axes` is the formula for the axes along which a call falls into independent calls. `long` says
    that the kernel is right for buffers of up to 2^31 elements, and not only of 2 GiB.
    """

    split: tuple[str, ...] = ()
    carry: Mapping[str, str] = field(default_factory=dict)
    merge: str | None = None
    runs: tuple[str, ...] = ()
    records: bool = False
    axes: str | None = None
    long: bool = False


@dataclass(frozen=True)
class Example:
    """A call and what it returns."""

    inputs: tuple[Any, ...]
    output: Any
    parameters: Mapping[str, Any] = field(default_factory=dict)

    @property
    def shapes(self) -> list[tuple[int, ...] | None]:
        """The shape of each input, or None if its rows differ. A string is a row of bytes."""
        return [*map(_shape_of, self.inputs)]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Definition:
    """Everything that defines one version of one op. docs/specs.md explains each field."""

    id: str
    version: int = 1
    python_name: str
    display_name: str = ""
    summary: str = ""
    description: str = ""
    deprecated: str | None = None
    replaced_by: int | None = None
    """The later version that has taken over this one's function, and implements it."""
    archetype: str
    category: Literal["A", "C"]
    behaviour: Literal["pointwise", "local", "reductive", "global", "view"] = "pointwise"
    tags: tuple[str, ...] = ()
    laws: tuple[Law, ...] = ()
    meaning: str | None = None
    proofs: tuple[str, ...] = ()
    contracts: Contracts | None = None
    ulp: int | None = None
    ulp_of: str | None = None
    former_ulp: int | None = None
    equivalence_classes: tuple[str, ...] = ()
    boundary_values: tuple[float, ...] = ()
    examples: tuple[Example, ...] = ()
    types: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    parameters: tuple[Parameter, ...] = ()
    variadic: str | None = None
    helper_layouts: Mapping[str, str] = field(default_factory=dict)
    layout: str = ""
    dependencies: tuple[str, ...] = ()
    intrinsic: Mapping[str, str] = field(default_factory=dict)
    workgroup_size: int = 256
    workgroup_sizes: tuple[int, ...] = ()
    constants: Mapping[str, Constant] = field(default_factory=dict)
    errors: Mapping[str, Failure] = field(default_factory=dict)
    restrictions: tuple[Precondition, ...] = ()
    requirements: tuple[Precondition, ...] = ()
    helpers: Mapping[str, str] = field(default_factory=dict)
    kernel: str = ""
    buffers: tuple[Port, ...] = ()
    passes: tuple[AnyPass, ...] = ()
    window: Window | None = None
    variants: tuple[Variant, ...] = ()
    catalog: Catalog[Any] | None = None
    domain: Domain | None = None
    """Set in the copies that `domains.over` makes."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.label}>"

    @property
    def label(self) -> str:
        """The key, with the domain if it has one."""
        return f"{self.key} over {self.domain}" if self.domain else self.key

    @cached_property
    def key(self) -> str:
        """The id with the version, as in `hash.crc32@1`."""
        return f"{self.id}@{self.version}"

    @property
    def path(self) -> str:
        """Where the op's function is, below its package."""
        return ".".join([*map(python_identifier, self.id.split(".")[:-1]), self.python_name])

    @property
    def elementwise(self) -> bool:
        """Whether the kernel is a function of scalars, for which vyre supplies the pass."""
        return not self.passes

    def checks_elements(self, settings: Mapping[str, Setting]) -> bool:
        """Whether it is elementwise, and these settings hold its operands to requirements."""
        return bool(self.requirements) and self.elementwise and settings["errors"] == "raise"

    @cached_property
    def shaped(self) -> bool:
        """Whether its results depend on its operands' shapes, through a layout."""
        return bool(self.layout or self.helper_layouts or any(p.shape for p in self.outputs))

    def sizes_of(self, variant: Variant | None) -> tuple[int, ...]:
        """The workgroup sizes at which a form must be right. Its own comes first."""
        own = (variant and variant.workgroup_size) or self.workgroup_size
        usual = (1, 64) if self.elementwise else (128 if self.workgroup_size == 64 else 64,)
        listed = (variant and variant.workgroup_sizes) or self.workgroup_sizes
        return tuple(dict.fromkeys((own, *(listed or usual))))

    @property
    def staged(self) -> bool:
        """Whether it only runs other ops, so that each can take large inputs in its own way."""
        plain = (isinstance(p, OpPass) and not (p.parameters or p.when) for p in self.passes)
        return bool(self.passes) and all(plain)

    @cached_property
    def offsets(self) -> Port | None:
        """The last input, if it is the optional offsets of a batch."""
        return self.inputs[-1] if self.inputs and self.inputs[-1].cuts else None

    @cached_property
    def required_inputs(self) -> tuple[Port, ...]:
        """The inputs other than the offsets."""
        return self.inputs[:-1] if self.offsets else self.inputs

    @cached_property
    def arguments(self) -> list[str]:
        """The names of the inputs, then of the parameters, then of the offsets."""
        names = [port.name for port in self.required_inputs] + [p.name for p in self.parameters]
        return [*names, self.offsets.name] if self.offsets else names

    def choices(self, type: str) -> tuple[str, ...]:
        """What a port's type may be: those of a type variable, or else itself alone."""
        return self.types.get(type, (type,))

    def example_type(self, port: Port, value: object) -> Type | None:
        """The type of an example's input, where it is not the one that a call would choose.

        Python's floats are F64, but an example's stay F32, so that adding a type changes none.
        """
        if Type.C64 in self.choices(port.type) and _holds(complex, value):
            return Type.C64
        both = {Type.F32, Type.F64} <= {*self.choices(port.type)}
        return Type.F32 if both and _holds(float, value) else None

    def input_type(self, port: Port, settings: Mapping[str, Setting]) -> Type:
        """Returns the type of an input, whose port names a type or a type variable."""
        return Type(str(settings[port.type] if port.type in self.types else port.type))

    def inputs_for(self, settings: Mapping[str, Setting]) -> tuple[Port, ...]:
        """The inputs that a call with these settings has."""
        return self.inputs if settings.get(BATCHED) else self.required_inputs

    def outputs_for(self, settings: Mapping[str, Setting]) -> tuple[Port, ...]:
        """The results of a call: offsets only in a batch, and a mask only with `errors="mask"`."""
        return tuple(
            port
            for port in self.outputs
            if (settings.get(BATCHED) or not port.cuts)
            and (settings.get("errors") == "mask" or not port.masks)
        )

    def resolve(self, key: str) -> Definition:
        """The op that a spec means by this id, which may end in a version."""
        definition: Definition = self.home().resolve(key)
        return definition

    def home(self) -> Catalog[Any]:
        """Its catalog, for an op that needs another op or a domain."""
        if self.catalog is None:
            raise VyreError(f"{self.id} is in no catalog", "generate its package")
        return self.catalog

    def options(self) -> dict[str, tuple[Setting, ...]]:
        """What each type variable and compile-time parameter may be."""
        options: dict[str, tuple[Setting, ...]] = {
            name: tuple(map(Type, types)) for name, types in self.types.items()
        }
        for each in self.parameters:
            if each.kind == "type":
                options[each.name] = tuple(Type(str(name)) for name in each.choices)
            elif each.selects:
                options[each.name] = each.choices or (False, True)
        if self.offsets:
            options[BATCHED] = (False, True)
        return options

    def settle(self, given: Mapping[str, Setting]) -> dict[str, Setting]:
        """Checks settings, and completes them with the defaults, or else the first choices."""
        options = self.options()
        parameters = {each.name: each for each in self.parameters}
        tunable = [*self.constants, *(name for each in self.variants for name in each.constants)]
        for name in given.keys() - options.keys():
            if name not in tunable:
                fix = suggest(name, [*options, *tunable], "leave it out")
                raise VyreError(f"{self.id} has no setting {name!r}", fix)
            if not _is_constant(given[name]):
                fix = f"pass an int of up to {MAX_CONSTANT_BITS} bits, or a tuple of U32"
                raise VyreError(f"{name} of {self.id} is given no constant", fix)
        settings = dict(given)
        for name, choices in options.items():
            default = parameters[name].default_for(settings) if name in parameters else None
            value = given.get(name, choices[0] if default is None else default)
            if not isinstance(value, str | int) or value not in choices:
                fix = suggest(str(value), map(str, choices))
                raise VyreError(f"{name} of {self.id} cannot be {value!s:.80}", fix)
            settings[name] = choices[choices.index(value)]
        return settings


def _shape_of(value: object) -> tuple[int, ...] | None:
    if isinstance(value, str):
        return (len(value.encode()),)
    if not isinstance(value, tuple):
        return ()
    row, *others = {*map(_shape_of, value)} or {()}
    return None if others or row is None else (len(value), *row)


def _holds(kind: type, value: object) -> bool:
    if isinstance(value, tuple):
        return any(_holds(kind, each) for each in value)
    return isinstance(value, kind)


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(isinstance(word, int) and 0 <= word <= Type.U32.max for word in value)
    return isinstance(value, int) and value.bit_length() <= MAX_CONSTANT_BITS


def python_identifier(name: str) -> str:
    """A part of an id as Python spells it: keywords gain an underscore."""
    return f"{name}_" if keyword.iskeyword(name) else name


def default_python_name(id: str, version: int) -> str:
    """The name of an op's function, unless its spec chooses another."""
    name = id.rpartition(".")[2]
    return python_identifier(name) if version == 1 else f"{name}_v{version}"
