"""A compiled function sees every change to what it reads from outside, and no other change."""

# These functions are meant to read the variables that a loop rebinds.
# ruff: noqa: B023

import array
import contextlib
import enum
import functools
import json
import math
import operator
import os
import sys
from collections import Counter, OrderedDict, UserDict, defaultdict, deque, namedtuple
from dataclasses import asdict, dataclass
from fractions import Fraction
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

import vyre
from tests.support.compiling import Traces, agree, counted
from vyre import ops

SCALE = 2
UNREAD = 0


@pytest.fixture
def x(reference):
    return vyre.asarray(np.arange(1, 5))


def follows(x, function, *changes, is_checked=True):
    """Each change alters the result. A call with no change needs no trace, if reads are checked."""
    direct, (compiled, traces) = vyre.compile(function), counted(function)
    before = None
    for change in (lambda: None, *changes):
        change()
        agree(direct, function, x)
        assert agree(compiled, function, x) != before
        count, before = len(traces), agree(compiled, function, x)
        assert len(traces) == count + (not is_checked)


def setting(target, name, value):
    return lambda: setattr(target, name, value)


def storing(target, key, value):
    return lambda: operator.setitem(target, key, value)


def scaled(x):
    return x * SCALE


class Scaler:
    def method(self, x):
        return x * SCALE

    __call__ = __rmul__ = method
    static = staticmethod(scaled)
    bound = classmethod(method)
    factor = property(lambda self: SCALE)


class Derived(Scaler):
    def method(self, x):
        return super().method(x)


class Built:
    def __init__(self):
        self.factor = SCALE


def decorated(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)

    return wrapper


@contextlib.contextmanager
def scale_in_context():
    yield SCALE


def uses_a_context(x):
    with scale_in_context() as scale:
        return x * scale


def imports_the_scale(x):
    from vyre_test_settings import SCALE

    return x * SCALE


def imports_the_module(x):
    import vyre_test_settings

    return x * vyre_test_settings.SCALE


READERS = {
    "directly": scaled,
    "callee": lambda x: scaled(x) + 1,
    "lambda": lambda x: (lambda: x * SCALE)(),
    "comprehension": lambda x: [x * SCALE for _ in range(2)][1],
    "generator": lambda x: sum(x * SCALE for _ in range(2)),
    "bound method": Scaler().method,
    "callable object": Scaler(),
    "operator": lambda x, scaler=Scaler(): x * (1 * scaler),  # noqa: B008
    "static method": lambda x: Scaler.static(x),
    "class method": lambda x: Scaler.bound(x),
    "property": lambda x: x * Scaler().factor,
    "super": Derived().method,
    "constructor": lambda x: x * Built().factor,
    "constructor of a type": lambda x, built=Built(): x * type(built)().factor,  # noqa: B008
    "decorated": decorated(scaled),
    "context manager": uses_a_context,
    "partial": functools.partial(lambda f, x: f(x), scaled),
    "callback": lambda x: functools.reduce(lambda a, _: scaled(a), range(2), x),
    "compiled callee": lambda x, inner=vyre.compile(scaled): inner(x) + 1,  # noqa: B008
    "table of functions": lambda x, table={"f": [scaled]}: table["f"][0](x),
    "from import": imports_the_scale,
    "import": imports_the_module,
}


@pytest.mark.parametrize("reader", READERS)
def test_a_rebound_global_is_seen_however_it_is_reached(x, monkeypatch, reader):
    settings = ModuleType("vyre_test_settings")
    settings.SCALE = 2
    monkeypatch.setitem(sys.modules, settings.__name__, settings)

    def rebind():
        monkeypatch.setitem(globals(), "SCALE", 3)
        settings.SCALE = 3

    follows(x, READERS[reader], rebind)


def test_a_global_that_shadows_a_builtin_is_seen(x, monkeypatch):
    follows(x, lambda x: x * min(2, 3), lambda: monkeypatch.setitem(globals(), "min", max))


def test_a_rebound_cell_and_a_replaced_callee_are_seen(x):
    k, step = 1, scaled

    def rebind(*values):
        nonlocal k, step
        k, step = values

    changes = [(2, scaled), (2, operator.neg), (2, ops.tensor.abs), (2, lambda x: x * x)]
    follows(x, lambda x: step(x) + k, *(functools.partial(rebind, *each) for each in changes))


def test_the_defaults_code_and_attributes_of_a_function_are_seen(x):
    def callee(x, a=1, *, b=2):
        return x * a + b

    callee.shift = 0
    follows(
        x,
        lambda x: callee(x) + callee.shift,
        setting(callee, "__defaults__", (5,)),
        storing(callee.__kwdefaults__, "b", 7),
        setting(callee, "__code__", (lambda x, a, *, b: x * b + a).__code__),
        setting(callee, "shift", 1),
    )


def test_the_keywords_of_a_partial_are_seen(x):
    function = functools.partial(lambda x, k: x * k, k=2)
    follows(x, function, storing(function.keywords, "k", 3))


class Plain:
    scale = 2


class Slotted:
    __slots__ = ("scale",)


class Wrapping:
    scale = property(lambda self: self._hidden, lambda self, k: setattr(self, "_hidden", k))


class Dynamic:
    def __getattr__(self, name):
        return self.__dict__["stored_" + name]

    def __setattr__(self, name, value):
        self.__dict__["stored_" + name] = value


@dataclass
class Fields:
    scale: int = 2


HOLDERS = {
    "instance": Plain,
    "slots": Slotted,
    "property": Wrapping,
    "__getattr__": Dynamic,
    "dataclass": Fields,
    "namespace": SimpleNamespace,
    "module": lambda: ModuleType("settings"),
    "class": lambda: type("Settings", (), {}),
}


@pytest.mark.parametrize("kind", HOLDERS)
def test_an_attribute_is_seen_however_it_is_read(x, kind):
    holder, name = HOLDERS[kind](), "sca"
    for function in (
        lambda x: x * holder.scale,
        lambda x: (lambda each: x * each.scale)(holder),
        lambda x: x * getattr(holder, "scale", 1),
        lambda x: x * getattr(holder, name + "le"),
        lambda x: x * operator.attrgetter("scale")(holder),
        lambda x: x * int("{0.scale}".format(holder)),  # noqa: UP030, UP032
        lambda x, text="{0.scale}".format: x * int(text(holder)),
    ):
        holder.scale = 2
        follows(x, function, setting(holder, "scale", 3))


@pytest.mark.parametrize("kind", HOLDERS)
def test_an_attribute_of_an_argument_is_seen(x, kind):
    holder = HOLDERS[kind]()
    compiled = vyre.compile(lambda x, holder: x * holder.scale)
    for holder.scale in (2, 3, 2):
        assert compiled(x, holder).tolist() == (x * holder.scale).tolist()
        assert compiled(x, holder=holder).tolist() == (x * holder.scale).tolist()


def test_an_attribute_is_seen_to_appear_shadow_and_vanish(x):
    class Base:
        pass

    class Settings(Base):
        pass

    settings = Settings()

    def function(x):
        try:
            return x * settings.scale
        except AttributeError:
            return x

    follows(
        x,
        function,
        setting(Base, "scale", 2),
        setting(Settings, "scale", 3),
        setting(settings, "scale", 4),
        setting(Settings, "scale", property(lambda _: 5)),
        lambda: delattr(Settings, "scale"),
        lambda: delattr(settings, "scale"),
        setting(settings, "__class__", Wrapping),
    )


def test_fields_are_seen_through_reflection_patterns_and_comparison(x):
    def matches(x):
        match fields:
            case Fields(scale):
                return x * scale

    for function in (
        matches,
        lambda x: x * asdict(fields)["scale"],
        lambda x: x * sum(vars(fields).values()),
        lambda x: x + (fields == Fields(2)),
        lambda x: x * len(f"{fields}"),
    ):
        fields = Fields()
        follows(x, function, setting(fields, "scale", 30))


@pytest.mark.parametrize("kind", [dict, OrderedDict, Counter, UserDict, type("Own", (dict,), {})])
def test_the_items_of_a_mapping_are_seen(x, kind):
    for function in (
        lambda x: x * table.get("b", 1) + table["a"],
        lambda x: x * sum(table.values()),
        lambda x: x * sum(table[key] for key in table),
        lambda x: (lambda a, b=1: x * a + b)(**table),
    ):
        table = kind(a=1)
        changes = storing(table, "a", 2), storing(table, "b", 5), functools.partial(table.pop, "b")
        follows(x, function, *changes)


def test_the_order_and_the_default_of_a_mapping_are_seen(x):
    ordered, table = OrderedDict(a=1, b=2), defaultdict(int)
    follows(x, lambda x: x * next(iter(ordered.values())), lambda: ordered.move_to_end("a"))
    follows(x, lambda x: x + table.copy()["a"], setting(table, "default_factory", lambda: 4))


@pytest.mark.parametrize("kind", [list, deque, bytearray, functools.partial(array.array, "i")])
def test_the_items_of_a_sequence_are_seen(x, kind):
    for function in (lambda x: x * items[-1], lambda x: x * sum(items)):
        items = kind([1, 2])
        follows(x, function, storing(items, 1, 3), functools.partial(items.append, 4), items.pop)


def test_a_set_and_nested_containers_are_seen(x):
    flags, nested = {1}, namedtuple("Pair", "left right")([{"k": [1]}], 0)
    follows(x, lambda x: x + (2 in flags), lambda: flags.add(2), lambda: flags.remove(2))
    follows(x, lambda x: x * nested.left[0]["k"][0], storing(nested.left[0]["k"], 0, 2))
    table = {"k": 1}
    follows(x, lambda x, get=table.get: x * get("k"), storing(table, "k", 2))


def test_a_method_that_only_a_library_calls_is_seen(x, monkeypatch):
    class Encoder(json.JSONEncoder):
        def default(self, value):
            return SCALE

    encoder = Encoder()
    rebind = functools.partial(monkeypatch.setitem, globals(), "SCALE", 3)
    follows(x, lambda x: x * int(encoder.encode(...)), rebind)


def test_the_environment_is_seen(x, monkeypatch):
    for function in (
        lambda x: x * int(os.environ["VYRE_TEST_SCALE"]),
        lambda x: x * int(os.environ.get("VYRE_TEST_SCALE", "1")),
        lambda x: x * int(os.getenv("VYRE_TEST_SCALE")),
    ):
        monkeypatch.setenv("VYRE_TEST_SCALE", "2")
        follows(x, function, lambda: monkeypatch.setenv("VYRE_TEST_SCALE", "3"))


def test_a_numpy_array_that_changes_in_place_is_seen(x):
    for function in (
        lambda x: x + weights,
        lambda x: x + weights.T,
        lambda x: x * weights.sum(),
        lambda x: x + view,
        lambda x: x * int(np.linalg.norm(weights)),
    ):
        weights = np.ones((4, 4), np.int64)
        view = weights[:, 1]
        follows(x, function, storing(weights, (2, 1), 9))


def test_values_that_compare_equal_are_told_apart(x):
    class Mode(enum.IntEnum):
        ON = 1

    values = [1, True, 1.0, 1 + 0j, np.int32(1), Fraction(1), Mode.ON, 0.0, -0.0, (1,), (True,)]
    values += [frozenset([1]), frozenset([True]), {1: 0}, {True: 0}, [0.0], [-0.0], math.nan]
    box = [None]

    def describes(x, value):
        return x + sum(repr(value).encode())

    follows(x, lambda x: describes(x, box[0]), *(storing(box, 0, value) for value in values))
    compiled = vyre.compile(describes)
    for value in values:
        if not isinstance(value, list | np.generic):
            agree(compiled, describes, x, value)


def test_a_new_nan_needs_no_trace_but_its_sign_counts(x):
    box = [math.nan]
    compiled, traces = counted(lambda x: x * int(math.copysign(1, box[0])))
    for box[0], sign in ((float("nan"), 1), (float("nan"), 1), (-math.nan, -1)):
        assert compiled(x).tolist() == (x * sign).tolist()
    assert len(traces) == 2


def test_identity_is_seen_where_contents_are_equal(x):
    fast, slow = object(), object()
    box = [fast]
    follows(x, lambda x: x + (box[0] is fast), storing(box, 0, slow), storing(box, 0, fast))


def test_a_change_to_what_is_not_read_needs_no_trace(x, monkeypatch):
    class Model:
        def __init__(self):
            self.rng = np.random.default_rng(0)
            self.scale, self.steps = 2, 0

        def __call__(self, x):
            return x * self.scale

        def save(self):
            print(self.steps)

    models, table, items, fields = [Model()], {"a": 1, "b": 2}, [1, 2], Fields()
    compiled, traces = counted(
        lambda x: models[0](x) * SCALE + table["a"] + table.get("c", 0) + items[0] + fields.scale
    )
    for k in range(3):
        monkeypatch.setitem(globals(), "UNREAD", k)
        monkeypatch.setenv("VYRE_TEST_UNREAD", str(k))
        models[0].steps = table["b"] = table[k] = items[1] = fields.other = Model.other = k
        setattr(models[0], f"new{k}", models[0].rng.random())
        assert compiled(x).tolist() == [8, 12, 16, 20]
    assert len(traces) == 1


def test_a_constructor_that_is_not_called_may_draw_random_numbers(x):
    @dataclass(frozen=True)
    class Sizes:
        width: int

    class Layer:
        def __init__(self):
            self.sizes = [Sizes(4)]
            self.w = np.random.default_rng(0).integers(9, size=4)

        def __call__(self, x):
            if not isinstance(self, (Layer, Sizes)) or not getattr(self, "enabled", True):
                raise TypeError(type(self).__name__)
            return x * self.w + sum(each.width for each in self.sizes)

    layer = Layer()
    follows(x, layer, storing(layer.w, 0, 100))


def test_an_unread_attribute_of_an_argument_and_an_equal_new_object_need_no_trace(x):
    traces = Traces()

    @vyre.compile
    def function(x, settings, step):
        traces.append(1)
        return step(x) * settings.scale

    for k in range(3):
        settings = SimpleNamespace(scale=2, epoch=k)
        assert function(x, settings, lambda x: x + 1).tolist() == [4, 6, 8, 10]
    assert len(traces) == 1


def test_each_earlier_state_keeps_its_trace(x):
    settings = SimpleNamespace()
    compiled, traces = counted(lambda x: x if settings.training else -x)
    for settings.training in (True, False) * 3:
        assert compiled(x)[0].item() == (1 if settings.training else -1)
    assert len(traces) == 2


def test_the_log_names_what_cannot_be_checked(x, caplog):
    with caplog.at_level("DEBUG", "vyre"):
        vyre.compile(lambda x: x + os.getpid())(x)
    assert "because it cannot check <built-in function getpid>" in caplog.text


def test_what_cannot_be_checked_is_traced_on_every_call(x, tmp_path):
    path = tmp_path / "scale"
    path.write_text("2")
    follows(x, lambda x: x * int(path.read_text()), lambda: path.write_text("3"), is_checked=False)
    boxed = np.array([[2], None], object)
    follows(x, lambda x: x * boxed[0][0], storing(boxed[0], 0, 3), is_checked=False)
    cached = functools.cache(lambda: [2])
    follows(x, lambda x: x * cached()[0], storing(cached(), 0, 3), is_checked=False)
    table = np.ma.array([2, 3])
    follows(x, lambda x: x * table.sum(), storing(table, 0, np.ma.masked), is_checked=False)
