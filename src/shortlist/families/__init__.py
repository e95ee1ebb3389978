"""What kind of target there is, one file each. Every file here is loaded, so none needs listing."""

from importlib import import_module
from pkgutil import iter_modules

from shortlist.data.checks import check_choice
from shortlist.data.target import Target
from shortlist.families.base import FAMILIES, Family, Totals

__all__ = ["FAMILIES", "Family", "Totals", "family_for", "task_of_family"]

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def task_of_family(name: str) -> str:
    """How a target is read for this family."""
    check_choice("family", name, ["auto", *FAMILIES])
    return "auto" if name == "auto" else FAMILIES[name].task


def family_for(name: str, target: Target) -> Family:
    if name == "auto":
        return next(kind for kind in FAMILIES.values() if kind.is_default_for(target))(target)
    return FAMILIES[name](target)
