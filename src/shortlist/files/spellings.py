"""How people write numbers, gaps and dates, as patterns for pyarrow."""

import re

NO_VALUE = ("?", "na", "n/a", "#n/a", "<na>", "nan", "null")
"""In any letter case, these are no class of a target."""
NO_NUMBER = ("", *NO_VALUE, "none", "-", ".")
"""In any letter case, these are gaps among numbers."""
MISSING_NUMBERS = sorted({"NaN", *(f(s) for s in NO_NUMBER for f in (str, str.upper, str.title))})
"""Their usual spellings, for a parser that tells letter case."""
PLAIN_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
SPACES = " '\u00a0\u202f\u2019"
CURRENCY = r"\p{Sc}"


def is_gap(cell: str) -> bool:
    return cell.lower() in NO_NUMBER


def _number(decimal: str) -> str:
    point, group = re.escape(decimal), ".,".replace(decimal, "")
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}{SPACES}]\d{{3}})+)"
    return rf"^[-+]?(({whole}({point}\d*)?|{point}\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"


NUMBER = {decimal: _number(decimal) for decimal in ".,"}
"""By decimal mark."""
_DIGITS = rf"[\d.,][\d.,{SPACES}]*?"
_UNIT = r"[\p{L}\p{Sc}%°][\p{L}/²³]{0,6}[23]?"
WITH_UNIT = (
    rf"^(?P<sign>[-+]?)(?P<before>{CURRENCY}?)\s?(?P<number>-?{_DIGITS})\s?(?P<after>(?:{_UNIT})?)$"
)
NUMBER_LIKE = (
    rf"^([^\p{{L}}\d#]{{0,3}}([A-Z]{{3}} )?{_DIGITS}( {_UNIT})?[^\p{{L}}\d]{{0,2}}|#[A-Z/0]+[!?])$"
)
"""What a person would call a number, or a spreadsheet's error, though we cannot read it."""

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME = r"\d{1,2}:\d{2}(:\d{2}(\.\d+)?)?\s?([AaPp][Mm]|Z|UTC|[-+]\d{2}:?\d{2})?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
)
DATE = rf"^(({_DAY})(,?[ T]{_TIME})?|{_TIME})$"
