"""What was done to the data, in words."""

from collections.abc import Mapping

from shortlist.data.design import Design
from shortlist.data.encoding import level_label
from shortlist.display.summary import counted, in_words

KINDS = {
    "regression": "a quantity",
    "classification": "classes",
    "survival": "a time to an event",
    "trials": "successes out of trials",
}
COUNTS_NOTE = (
    "{} looks like counts, for which family='poisson' or 'negative_binomial' may fit better."
)


def decisions(
    design: Design, n_rows_given: int, left_out: Mapping[str, str], by_trees: bool
) -> list[str]:
    target, names = design.target, design.source.head.table.names
    kind = KINDS[target.kind or "regression"]
    if target.classes:
        kind = f"{target.n_classes} classes: {in_words([*map(level_label, target.classes)], 8)}"
    notes = [f"The target, {target.name}, was taken as {kind}."]
    notes += [COUNTS_NOTE.format(target.name)] * target.is_counts
    if design.weight_kind == "sampling":
        notes.append(
            f"The weights make the rows worth {design.size:,.0f}; their scale does not matter."
        )
    if dropped := n_rows_given - design.sample.n_rows:
        notes.append(f"Left out {counted(dropped, 'row')} with a missing value or a weight of 0.")
    notes += [f"Left out {name}: {why}." for name, why in {**design.left_out, **left_out}.items()]
    encoding = design.column_encoding
    notes += categories_note([names[column] for column in encoding.levels])
    gappy = [column for column, levels in encoding.levels.items() if levels.values[-1] is None]
    if gappy := sorted({*gappy, *encoding.flagged} & set(encoding.sources.values.tolist())):
        how = "as they are" if by_trees else "as a level of their own or as the median with a flag"
        columns = in_words([names[column] for column in gappy], 12)
        notes.append(f"Missing values were kept, {how}, in {columns}.")
    return notes


def categories_note(names: list[str]) -> list[str]:
    return [f"Treated as categories: {in_words(names, 12)}."] if names else []
