"""Matches waivers with mutants, and writes the rule that would waive a survivor."""

from collections.abc import Collection, Iterable, Iterator, Set
from json import dumps

from vyre.spec.definition import Definition
from vyre_conform.mutation.mutants import Mutant
from vyre_conform.rules import Waiver
from vyre_conform.search.sources import sources_of
from vyre_conform.subject import Subject


def covers(waiver: Waiver, mutant: Mutant) -> bool:
    """Returns whether a waiver names a mutant."""
    if waiver.change:
        return (mutant.change, mutant.statement) == (waiver.change, waiver.line)
    return (
        mutant.source.name == waiver.source
        and mutant.may_be_on(waiver.line)
        and (mutant.line, mutant.changed_line, mutant.occurrence)
        == (waiver.line, waiver.mutant, waiver.occurrence)
    )


def is_waived(subject: Subject, mutant: Mutant) -> bool:
    """Returns whether some rule lets a mutant survive."""
    return any(covers(each, mutant) for each in subject.rules.waivers)


def rejections(subject: Subject, met: Collection[Mutant], killed: Set[Mutant]) -> Iterator[str]:
    """Yields a message for each waiver whose mutant has been killed, or does not exist."""
    sources = {each.name: each for each in sources_of(subject.op, subject.library).values()}
    for waiver in subject.rules.waivers:
        source = sources.get(waiver.source)
        if not (source or waiver.change):
            continue
        named = [each for each in met if covers(waiver, each)]
        if named and {*named} <= killed:
            diff = named[0].diff()
            yield f"has a waiver in {waiver.at} for a mutant that a case kills:\n{diff}\n"
        elif source and not (named or waiver.change):
            # A line that this op does not compile may run in another, or outside its domain.
            lines = " ".join(map(str.strip, source.text.splitlines()))
            if (source.owner and not subject.op.domain) or waiver.line not in lines:
                yield f"has a waiver in {waiver.at} that names no mutant:\n+ {waiver.mutant}\n"


def rule_for(op: Definition, survivors: Iterable[Mutant]) -> str:
    """Returns a rule for some mutants. It is not valid until its reasons have been written."""
    return f'op = "{op.key}"\n' + "".join(map(_table, survivors))


def _table(mutant: Mutant) -> str:
    keys = {
        "source": mutant.source.name != "kernel" and mutant.source.name,
        "line": mutant.line,
        "occurrence": mutant.occurrence > 1 and mutant.occurrence,
        "mutant": mutant.changed_line,
        "reason": "",
    }
    lines = (f"{k} = {dumps(x, ensure_ascii=False)}\n" for k, x in keys.items() if x is not False)
    return "\n[[survivors]]\n" + "".join(lines)
