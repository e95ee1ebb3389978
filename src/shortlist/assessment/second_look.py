"""Check on all rows the picks that the splits would confirm, for what splitting cannot see."""

import numpy as np

from shortlist.assessment.hidden_groups import sets_of_one_value
from shortlist.assessment.in_time import only_drifting, seasonal, wandering
from shortlist.assessment.study import Study

WANDERS = (
    "it wanders over time like a random walk, and such series look related by chance; select on "
    "the changes from one moment to the next instead"
)
SEASONAL = (
    "it shares a season with the target, and nothing else shows a link; add the season as a "
    "category, and name it in include="
)
DRIFTS = (
    "it drifts along the rows as the target does, and shows no link among rows that lie close; if "
    "the rows' order means nothing, say so with time=False"
)
FEW_MOMENTS = "there are too few moments to test across, and no effect shows within them"
FEW_SETS = "its values belong to a few groups of rows, too few to test it"


def with_second_look(
    study: Study, selected: list[str], p_values: dict[str, float]
) -> tuple[dict[str, float], dict[str, str]]:
    """The p-values that rise, and the reasons why some terms have no test."""
    terms = study.terms(list(dict.fromkeys([*selected, *(n for n in p_values if p_values[n] < 1)])))
    design = study.design
    numbers = [n for n in terms if p_values[n] < 1 and design.encoding.category(terms[n]) is None]
    sets = {name: sets_of_one_value(study.on_own_columns, terms[name]) for name in numbers}
    if study.time is None and not (any(sets.values()) or (study.may_drift and numbers)):
        return {}, {}
    if not (picks := study.picks(tuple(terms.values()))):
        return {}, {}
    names, raised, reasons = list(terms), {}, {}
    for name, found in sets.items():
        if found:
            # Any column with these sets could have been the lucky one, and others have other sets.
            p_value = 2 * found[1] * picks.clustered_p_value(names.index(name), found[0])
            if np.isnan(p_value):
                reasons[name] = FEW_SETS
            raised[name] = float(np.fmin(np.maximum(p_value, p_values[name]), 1))
    if study.may_drift:
        reasons |= {names[term]: DRIFTS for term in only_drifting(picks) if names[term] in numbers}
    if study.time is not None:
        has_blocks = study.blocks is not None
        reasons |= {names[term]: SEASONAL for term in seasonal(picks, study.time)}
        reasons |= {
            names[term]: WANDERS if has_blocks else FEW_MOMENTS
            for term in wandering(picks, study.time, has_blocks)
        }
    return raised | dict.fromkeys(reasons, 1.0), reasons
