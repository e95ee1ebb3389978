"""How people write numbers, gaps and dates, as patterns for pyarrow."""

import re

MISSING_NUMBERS = ["", *"? NA N/A n/a na #N/A NaN nan NULL null None - .".split()]  # noqa: SIM905
SPACES = " '\u00a0\u202f\u2019"
CURRENCY = r"\p{Sc}"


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
