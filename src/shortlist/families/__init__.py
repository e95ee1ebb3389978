"""What kind of target there is, one file each. Every file here is loaded, so none needs listing.

One whose name starts with an underscore is loaded only by its family, as it needs Numba.
"""

from importlib import import_module
from pkgutil import iter_modules

from shortlist._types import Array
from shortlist.data.checks import check_choice, listed
from shortlist.data.target import Target
from shortlist.families.base import FAMILIES, Family, Totals

__all__ = ["FAMILIES", "Family", "Totals", "check_takes_offset", "family_for", "task_of_family"]

for _module in iter_modules(__path__):
    if not _module.name.startswith("_"):
        import_module(f"{__name__}.{_module.name}")


def task_of_family(name: str) -> str:
    """How a target is read for this family."""
    check_choice("family", name, ["auto", *FAMILIES])
    return "auto" if name == "auto" else FAMILIES[name].task


def family_for(name: str, target: Target, power: float | None = None) -> Family:
    if name == "auto":
        name = next(own for own, kind in FAMILIES.items() if kind.is_default_for(target))
    family = FAMILIES[name].of(target, power)
    if family.kind != target.kind:
        right = family_for("auto", target).name
        raise ValueError(
            f"family={name!r} would ignore {target.other_name!r}. Use family={right!r}, or give "
            f"{target.name!r} alone as the target."
        )
    return family


def check_takes_offset(family: Family, offset: Array | None) -> None:
    if offset is not None and not family.takes_offset:
        others = listed(name for name, kind in FAMILIES.items() if kind.takes_offset)
        raise ValueError(
            f"offset= is not for the {family.name} family. Set family= to one of {others}."
        )
