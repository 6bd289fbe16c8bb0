"""Helpers: files of kernel text, buffers and passes, merged into the specs that name them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vyre.errors import Fault, Rejected, suggest
from vyre.resources import SPECS
from vyre.spec.documents import positions
from vyre.spec.documents.document import Document

SCHEMA = SPECS / "schema" / "helper.schema.json"

MAX_DEPTH = 16
MAX_PASSES = 1024

Place = tuple[Document, positions.Path]
_TEXTS: dict[object, str] = {"helpers": "kernel", "layouts": "layout"}
"""The key of a helper's file, by the origin that its text has in an op."""


class Helpers:
    """The standard helpers and those of one folder of specs. Each is read once."""

    def __init__(self, root: Path) -> None:
        self.folder = root / "helpers"
        folders = (SPECS / "helpers", self.folder)
        self.paths = {file.stem: file for each in folders for file in sorted(each.glob("*.toml"))}
        self.faults: list[Fault] = []
        self._read: dict[str, Document | None] = {}

    def get(self, name: str) -> Document | None:
        """Returns a helper's document, or None if its file has faults."""
        if name not in self._read:
            try:
                document = Document(self.paths[name], SCHEMA)
                faults: Sequence[Fault] = document.faults
            except Rejected as error:
                faults = error.faults
            self.faults += faults
            self._read[name] = None if faults else document
        return self._read[name]


class Merged:
    """A spec's tables merged over those of its helpers, whose values the spec may override."""

    def __init__(self, spec: Document, helpers: Helpers) -> None:
        self._spec, self._places = spec, dict[int, Place]()
        self._used: dict[str, Document] = {}
        self._failed: set[str] = set()
        self._passes = 0
        self._copies: list[dict[str, Any]] = []
        self.intact = self._gather(spec, helpers, ())
        self.kernels = {name: each.data.get("kernel", "") for name, each in self._used.items()}
        self.layouts = {name: each.data.get("layout", "") for name, each in self._used.items()}
        self.data: dict[str, Any] = {}
        for document in (*self._used.values(), spec):
            self._index(document.data, (document, ()))
            self._add(document.data, own=document is spec)
        self._check_constants()
        if "passes" in self.data:
            self.data["passes"] = self._expanded(self.data["passes"], ())
        for k, variant in enumerate(self.data.get("variants", ())):
            if "passes" in variant:
                self.data["variants"][k] = self._with(
                    variant, passes=self._expanded(variant["passes"], ())
                )

    def place(self, path: positions.Path) -> Place:
        """Returns the file and the key that a key of the merged tables came from."""
        if path[0] in _TEXTS and len(path) > 1 and path[1] in self._used:
            return self._used[str(path[1])], (_TEXTS[path[0]],)
        found: Place = (self._spec, path)
        value: Any = self.data
        for depth, key in enumerate(path, 1):
            try:
                value = value[key]
            except (LookupError, TypeError):
                break
            if isinstance(value, dict) and (origin := self._places.get(id(value))):
                found = (origin[0], (*origin[1], *path[depth:]))
        return found

    def missing_hook(self, fault: Fault) -> Fault | None:
        """Returns a fault of the spec, if this one is a helper's use of a hook that it lacks."""
        files = {str(document.path) for document in self._used.values()}
        if not fault.at or fault.at.origin not in files:
            return None
        for helper, document in self._used.items():
            for hook, meaning in document.data.get("hooks", {}).items():
                if fault.problem == f"{hook.partition('(')[0]!r} is not defined":
                    problem = f"the helper {helper} needs {hook}"
                    fix = f"define it. {meaning.rstrip('.')}"
                    return self._spec.located(("helpers",), fault.id, problem, fix)
        return None

    def _gather(self, document: Document, helpers: Helpers, users: tuple[str, ...]) -> bool:
        intact = True
        for k, name in enumerate(document.data.get("helpers", ())):
            if name in self._used:
                continue
            if len(users) == MAX_DEPTH:
                problem = f"its helpers use one another over {MAX_DEPTH} deep"
                fault = self._spec.located(("helpers",), "too-deep", problem, "merge some")
                raise Rejected([fault])
            if name in users:
                document.fault(
                    ("helpers", k), "unknown-helper", f"{name} uses itself", "break the cycle"
                )
                intact = False
            elif name not in helpers.paths:
                fix = suggest(name, helpers.paths, f"write {helpers.folder / name}.toml")
                document.fault(
                    ("helpers", k), "unknown-helper", f"there is no helper {name!r}", fix
                )
                intact = False
            elif name in self._failed:
                intact = False
            elif (helper := helpers.get(name)) and self._gather(helper, helpers, (*users, name)):
                self._used[name] = helper
            else:
                helpers.faults += helper.faults if helper else []
                intact = False
                self._failed.add(name)
        return intact

    def _check_constants(self) -> None:
        """Rejects a constant that two helpers define. Only the spec may override one."""
        owners: dict[str, str] = {}
        for helper, document in self._used.items():
            for name in document.data.get("constants", ()):
                if owners.setdefault(name, helper) != helper:
                    problem = f"the helpers {owners[name]} and {helper} both define {name}"
                    self._spec.fault(("helpers",), "repeated-name", problem, "rename one")

    def _index(self, value: Any, place: Place) -> None:
        if isinstance(value, dict):
            self._places[id(value)] = place
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                self._index(item, (place[0], (*place[1], key)))

    def _add(self, tables: Mapping[str, Any], *, own: bool) -> None:
        for key, value in tables.items():
            if key in ("kernel", "layout", "passes", "hooks") and not own:
                continue
            if key in ("dependencies", "requirements", "variants"):
                earlier = self.data.get(key, [])
                value = [*value, *(each for each in earlier if each not in value)]
            elif isinstance(value, dict) and key in self.data:
                value = self.data[key] | value
            self.data[key] = value

    def _with(self, table: dict[str, Any], **changes: Any) -> dict[str, Any]:
        changed = table | changes
        self._places[id(changed)] = self._places[id(table)]
        # An id stays unique only while its object lives.
        self._copies.append(changed)
        return changed

    def _expanded(self, passes: Sequence[dict[str, Any]], users: tuple[str, ...]) -> list[Any]:
        """Returns the passes, with each reference to a helper replaced by that helper's passes."""
        found = []
        if (count := self._passes + len(passes)) > MAX_PASSES:
            problem = f"with its helpers', the op has over {MAX_PASSES:,} passes"
            raise Rejected([self._spec.located(("passes",), "too-large", problem, "use a repeat")])
        self._passes = count
        for each in passes:
            if "repeat" in each:
                found.append(self._with(each, passes=self._expanded(each["passes"], users)))
            elif (name := each.get("helper")) is None:
                found.append(each)
            elif name in users or name not in self._used or "passes" not in self._used[name].data:
                if self.intact:
                    document, path = self._places[id(each)]
                    problem = f"{name!r} is not a helper with passes that can run here"
                    self._spec.faults.append(
                        document.located(path, "unknown-helper", problem, "add it to `helpers`")
                    )
                self.intact = False
            else:
                for inner in self._expanded(self._used[name].data["passes"], (*users, name)):
                    both = [table["when"] for table in (each, inner) if "when" in table]
                    when = both[0] if len(both) == 1 else " and ".join(f"({text})" for text in both)
                    found.append(self._with(inner, when=when) if both else inner)
        return found
