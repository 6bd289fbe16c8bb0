"""The work of a pass as a formula, by which an exported function keeps its dispatches short."""

from collections.abc import Mapping

from vyre.codegen import work
from vyre.export.terms import Term, apply, greatest, is_same, least, of_size


def per_group(estimate: work.Work, values: Mapping[str, Term], groups: Term) -> Term:
    """Returns what `Work.per_group` does, for values that may be unknown."""
    longest = greatest(0, *(values[name] for name in estimate.buffers))
    share = apply("div", longest, groups * estimate.group_size)
    sample = {**values, work.GROUP.name: (groups - 1) // 2, work.GROUPS.name: groups}
    guess = least(greatest(share, work.FEWEST_OUTER), work.MOST_TRIPS)
    return estimate.group_size * _operations(estimate.cost, sample, guess)


def _operations(cost: work.Cost, values: Mapping[str, Term], share: Term) -> Term:
    total: Term = cost.fixed
    for part in cost.parts:
        if isinstance(part, work.Loop):
            trips = -(-greatest(of_size(part.span, values), 0) // part.step) if part.span else share
            if not is_same(trips := least(trips, share) if part.may_leave else trips, 0):
                inner = greatest(apply("div", share, trips), work.FEWEST_INNER)
                total += trips * _operations(part.body, values, inner)
        else:
            arms = [_operations(arm, values, share) for arm in (part.then, part.otherwise)]
            if part.condition:
                total += apply("select", of_size(part.condition, values), *arms)
            else:
                total += greatest(*arms)
    return total
