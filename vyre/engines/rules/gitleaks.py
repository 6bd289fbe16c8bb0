"""Reads the rules of a configuration file of gitleaks, and of those that it extends."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from vyre.engines.regex.pattern_groups import Pattern
from vyre.engines.rules.filters import Allowlist, Place, Regexes, SecretFilter, compiled, quoted
from vyre.engines.rules.rule import Form, Rule
from vyre.engines.rules.rule_files import RuleFile
from vyre.errors import suggest
from vyre.spec.documents.positions import Path as Keys
from vyre.spec.documents.text import escaped

MAX_EXTENSIONS = 2
"""How many files below the first one gitleaks reads."""

_Table = dict[str, Any]
_REPLACED = ("description", "regex", "path", "secretGroup", "entropy")
_APPENDED = ("keywords", "tags")
_NO_DEFAULT = (
    "useDefault asks for the rules that are built into gitleaks, and vyre has no copy of them",
    "save config/gitleaks.toml from gitleaks' repository, and name it with `path` instead",
)
_NO_COMMITS = (
    "'commits' is not supported, because a baseline holds the accepted findings",
    "remove it, or the whole allowlist if that has nothing else or its condition is AND",
)
PUBLIC_PROBLEMS = frozenset([_NO_DEFAULT[0], _NO_COMMITS[0]])
"""The faults that quote nothing of a file, and so need no redaction."""


class _Definition(NamedTuple):
    """A rule's table, merged with those that it extends, and where it was last written."""

    table: _Table
    allowlists: tuple[Allowlist, ...]
    file: RuleFile
    keys: Keys


@dataclass
class _Configuration:
    rules: dict[str, _Definition] = field(default_factory=dict)
    shared: list[Allowlist] = field(default_factory=list)
    files: list[RuleFile] = field(default_factory=list)
    disabled: set[str] = field(default_factory=set)


def gitleaks_rules(file: RuleFile, *, redact: bool, cached: bool) -> list[Rule]:
    """Returns the rules of a configuration, or raises Rejected with the faults of one file."""
    whole = _configuration(file, cached, MAX_EXTENSIONS)
    # The rules often spell out what they look for, so they are not tried on their own files.
    spellings = (str(path) for each in whole.files for path in _spellings(each.path))
    own_paths = (f"^{quoted(Place.of(each).path.decode())}$" for each in spellings)
    shared = (*whole.shared, Allowlist(Regexes(own_paths), Regexes(), Regexes()))
    rules = [_rule(each, shared, redact) for each in whole.rules.values()]
    if not rules:
        file.fault((), "the file leaves no rule to scan with", "add [[rules]], or [extend] a file")
    for each in whole.files:
        each.finish()
    return rules


def _spellings(path: Path) -> tuple[Path, ...]:
    whole, here = path.resolve(), Path.cwd()
    return path, whole, whole.relative_to(here) if whole.is_relative_to(here) else whole


def _configuration(file: RuleFile, cached: bool, extensions: int) -> _Configuration:
    if not file.was_checked:
        _check(file)
    if file.faults:
        file.finish()
    whole = _extended(file, cached, extensions)
    whole.files.append(file)
    # As in gitleaks, the last of a file's rules with one id replaces the others.
    latest = {table["id"]: (k, table) for k, table in enumerate(file.data.get("rules", ()))}
    for k, table in latest.values():
        own = tuple(_allowlist(each) for _, each in _allowlists(table))
        if base := whole.rules.get(table["id"]):
            changed = {key: table[key] for key in _REPLACED if table.get(key)}
            longer = {key: base.table.get(key, []) + table.get(key, []) for key in _APPENDED}
            table, own = base.table | changed | longer, base.allowlists + own
        whole.rules[table["id"]] = _Definition(table, own, file, ("rules", k))
    for keys, table in _allowlists(file.data):
        allowlist, targets = _allowlist(table), table.get("targetRules", ())
        whole.shared += [allowlist] * (not targets)
        for id in targets:
            if rule := whole.rules.get(id):
                whole.rules[id] = rule._replace(allowlists=(*rule.allowlists, allowlist))
            elif id not in whole.disabled:
                fix = suggest(id, whole.rules, "remove it from targetRules")
                file.fault((*keys, "targetRules"), f"there is no rule {id!r:.80}", fix)
    return whole


def _extended(file: RuleFile, cached: bool, extensions: int) -> _Configuration:
    """Returns what a file inherits."""
    extend = file.data.get("extend", {})
    if not (given := extend.get("path")):
        return _Configuration()
    path = Path(given) if Path(given).exists() else file.path.parent / given
    if not extensions:
        problem = f"files extend one another over {MAX_EXTENSIONS} deep, or in a circle"
        file.fault(("extend", "path"), problem, "merge two of them")
    elif not path.exists():
        problem = f"{given!r:.200} is neither in the current folder nor beside this file"
        file.fault(("extend", "path"), problem, "correct the path")
    elif (base := RuleFile(path, cached=cached)).is_gitleaks:
        whole = _configuration(base, cached, extensions - 1)
        whole.disabled.update(disabled := extend.get("disabledRules", ()))
        return replace(whole, rules={k: v for k, v in whole.rules.items() if k not in disabled})
    else:
        base.finish()
        problem = f"{given!r:.200} is not a configuration of gitleaks"
        file.fault(("extend", "path"), problem, "pass it with a --rules of its own")
    file.finish()
    return _Configuration()


def _allowlists(owner: _Table, keys: Keys = ()) -> Iterator[tuple[Keys, _Table]]:
    """Yields the allowlists of a rule or a file, in the old form and the new one."""
    if "allowlist" in owner:
        yield (*keys, "allowlist"), owner["allowlist"]
    for k, table in enumerate(owner.get("allowlists", ())):
        yield (*keys, "allowlists", k), table


def _allowlist(table: _Table) -> Allowlist:
    return Allowlist(
        Regexes(table.get("paths", ())),
        Regexes(table.get("regexes", ())),
        Regexes(quoted(word.lower()) for word in table.get("stopwords", ())),
        table.get("regexTarget") or "secret",
        table.get("condition", "").upper() in ("AND", "&&"),
    )


def _rule(definition: _Definition, shared: tuple[Allowlist, ...], redact: bool) -> Rule:
    table, allowlists, file, keys = definition
    id, regex, path = table["id"], table.get("regex", ""), table.get("path", "")
    group = table.get("secretGroup", 0)
    if not (regex or path):
        fix = "give it one, or [extend] a file that has this rule"
        file.fault(keys, f"the rule {id!r:.80} has neither a regex nor a path", fix)
    if regex and group and group > (groups := compiled(regex).groups):
        problem = f"secretGroup is {group}, and the regex has {groups} capturing groups"
        file.fault((*keys, "secretGroup"), problem, "count the groups from 1")
    name = f"{file.path}: the regex of rule {escaped(id)}"
    form = Form(Pattern(regex.encode(), True, False, name, redact, re2=True))
    filter = SecretFilter(
        regex,
        group,
        table.get("entropy", 0),
        tuple(word.lower() for word in table.get("keywords", ())),
        Regexes([path] if path else ()),
        allowlists,
        shared,
        "generic" in id.lower(),
    )
    patterns, tags = {"regex": [form]} if regex else {}, tuple(dict.fromkeys(table.get("tags", ())))
    return Rule(id, patterns, table.get("description", ""), filter=filter, tags=tags)


def _check(file: RuleFile) -> None:
    """Records the faults that the schema cannot express, and that involve no other file."""
    if file.data.get("extend", {}).get("useDefault"):
        file.fault(("extend", "useDefault"), *_NO_DEFAULT)
    _check_allowlists(file, file.data, ())
    for k, table in enumerate(file.data.get("rules", ())):
        for key in ("regex", "path"):
            _check_regex(file, ("rules", k, key), table.get(key, ""))
        _check_allowlists(file, table, ("rules", k))


def _check_allowlists(file: RuleFile, owner: _Table, where: Keys) -> None:
    if "allowlist" in owner and owner.get("allowlists"):
        problem = "allowlist and allowlists cannot stand together"
        file.fault((*where, "allowlist"), problem, "make it one more of the allowlists")
    for keys, table in _allowlists(owner, where):
        if table.get("commits"):
            file.fault((*keys, "commits"), *_NO_COMMITS)
        elif not any(table.get(key) for key in ("paths", "regexes", "stopwords")):
            file.fault(keys, "the allowlist has no paths, regexes or stopwords", "remove it")
        if where and "targetRules" in table:
            problem = "targetRules is for the file's allowlists, and this one is a rule's"
            file.fault((*keys, "targetRules"), problem, "remove it, or write [[allowlists]]")
        for key in ("paths", "regexes"):
            for k, source in enumerate(table.get(key, ())):
                _check_regex(file, (*keys, key, k), source)


def _check_regex(file: RuleFile, keys: Keys, source: str) -> None:
    try:
        compiled(source)
    except ValueError as error:
        problem = f"this is not a regex of Go: {escaped(str(error)):.120}"
        file.fault(keys, problem, "correct it; Go has no look-around and no back-references")
    if "\b" in source:
        problem = r"the regex holds a backspace, which is what \b means in TOML's double quotes"
        file.fault(keys, problem, "write it in single quotes")
