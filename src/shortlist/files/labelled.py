"""Read the files of statistics packages, whose codes come with labels."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shortlist.display.summary import in_words
from shortlist.files.cells import is_text
from shortlist.files.codes import blanked, codes_note, spelt
from shortlist.files.source import Source

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
LABELLED = (*READERS, ".arff")
_NO_ANSWER = re.compile(
    r"(?i)\b(refus\w*|missing|unknown|declined|skipped|inapplicable|n/?a|dk|iap|do(n.?t| not) know"
    r"|no (answer|response|data)|not (applicable|answered|ascertained|asked|available|stated))\b"
)
_RESERVED_CODE = re.compile(r"-.*|9*[6-9](\.9+)?|([78])\2+")


def open_labelled(path: Path, encoding: str, keep_codes: bool) -> Source:
    if path.suffix.lower() == ".arff":
        return Source(_arff(path, encoding))
    import pyreadstat

    # These files name their own encoding, so only the user's choice overrides it.
    options = {} if encoding == "utf-8" else {"encoding": encoding}
    try:
        read = getattr(pyreadstat, READERS[path.suffix.lower()])
        frame, facts = read(str(path), **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(f"{path} cannot be read as a {path.suffix} file: {error}.") from error
    columns, unanswered, categories = {}, {}, []
    for name, series in frame.items():
        column = pa.array(series, from_pandas=True)
        if is_text(column.type):
            column = blanked(column, [""])
        labels = {} if keep_codes else facts.variable_value_labels.get(name, {})
        if labels and (codes := _unanswered(column, labels)):
            column, unanswered[name] = blanked(column, codes), codes
        if labels and (category := _category(column, labels)) is not None:
            column = category
            categories.append(name)
        columns[name] = column
    notes = [f"Read {in_words(categories, 6)} by their value labels; --keep-codes changes that."]
    return Source(pa.table(columns), notes * bool(categories) + codes_note(unanswered))


def _distinct(column: Any) -> list[Any]:
    return sorted(pc.unique(column).drop_null().to_pylist())


def _unanswered(column: Any, labels: dict[Any, str]) -> list[float]:
    """Labelled numbers that stand for no answer, though the file does not declare them missing."""
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        return []
    values = _distinct(column)
    plain = [value for value in values if value not in labels]

    def is_unanswered(value: float) -> bool:
        is_reserved = bool(_RESERVED_CODE.fullmatch(spelt(value)))
        if _NO_ANSWER.search(labels[value]):
            return is_reserved or (bool(plain) and value != 0)
        # The labelled end of a scale, or a top code such as "99 or more", is an answer.
        if not (is_reserved and plain) or re.search(r"\d", labels[value]) or -value in labels:
            return False
        return value < 0 <= plain[0] or value > max(plain[-1] + 3, 10)

    return [value for value in values if value in labels and is_unanswered(value)]


def _category(column: Any, labels: dict[Any, str]) -> Any:
    """The labels, in the order of their codes; None unless they name every value."""
    values = _distinct(column)
    if not values or any(value not in labels for value in values):
        return None
    names = [labels[value].strip() for value in values]
    codes = [value if isinstance(value, str) else spelt(value) for value in values]
    if names == codes:
        return None
    uses = Counter(names)
    names = [n if n and uses[n] == 1 else f"{n} ({c})" for n, c in zip(names, codes, strict=True)]
    return pa.DictionaryArray.from_arrays(pc.index_in(column, pa.array(values, column.type)), names)


def _arff(path: Path, encoding: str) -> Any:
    from scipy.io import arff

    with path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding) as file:
        try:
            rows, facts = arff.loadarff(file)
        except UnicodeDecodeError:
            raise
        except (ValueError, OSError, NotImplementedError, IndexError, StopIteration) as error:
            raise ValueError(
                f"{path} cannot be read as ARFF ({str(error) or 'no data section'}). Sparse rows, "
                "string attributes and levels outside ASCII are not read: save those as CSV."
            ) from error
    columns = {}
    for name, kind in zip(facts.names(), facts.types(), strict=True):
        values = rows[name].astype(str) if kind == "nominal" else rows[name].copy()
        if kind == "date":
            values = values.astype("datetime64[s]")
        column = pa.array(values, from_pandas=True)
        if kind == "nominal":
            levels = pa.array(sorted(set(values) - {"?"}), pa.string())
            column = pa.DictionaryArray.from_arrays(pc.index_in(column, levels), levels)
        columns[name] = column
    return pa.table(columns)
