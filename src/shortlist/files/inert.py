"""Keep a spreadsheet from running a cell's text as a formula."""

import re
from collections.abc import Callable
from typing import Any

from shortlist.files.spellings import SPACES

# Some spreadsheets take the full-width forms for the plain ones.
_EQUALS, _SIGNS = "=\uff1d", r"+\-@\uff0b\uff0d\uff20"
_STARTS_FORMULA = re.compile(rf"\s*[{_EQUALS}{_SIGNS}]|[\t\r]")
_CURRENCY = "$¢£¤¥\u20a0-\u20c0"
_UNIT = rf"(?:[^\W\d_]|[{_CURRENCY}%‰°℃℉])(?:[^\W\d_]|/){{0,6}}[23]?"
_SIGNED_NUMBER = re.compile(
    rf"\s*(?:[-+][{_CURRENCY}]?\s?[\d.,][\d.,{SPACES}]*(?:[eE][-+]?\d+)?\s?(?:{_UNIT})?"
    r"|[-+](?i:inf|infinity|nan)|-)\s*"
)


def inert_between(separator: str) -> Callable[[Any], Any]:
    """A function that puts an apostrophe before whatever would run in a cell.

    A spreadsheet that expects another separator splits cells there, and at line ends, in spite
    of their quotes. So a formula can also start after one of those.
    """
    breaks = ",;\t\r\n".replace(separator, "")
    inner = re.compile(rf'(?<=[{breaks}])(?=("?(?: *[{_EQUALS}]|[{_SIGNS}])[^{breaks}]*))')

    def inert(cell: Any) -> Any:
        if not isinstance(cell, str) or _SIGNED_NUMBER.fullmatch(cell):
            return cell
        cell = inner.sub(lambda start: "" if _SIGNED_NUMBER.fullmatch(start[1]) else "'", cell)
        return "'" + cell if _STARTS_FORMULA.match(cell) else cell

    return inert
