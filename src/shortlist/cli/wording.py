"""Say the library's messages in the command's terms."""

import re

import click

# By the library's parameter. Those of the same name come from the command itself.
_FLAGS = {
    "task": "--family",
    "sample_weight": "--weights",
    "n_features_to_select": "--k",
    "metric": "--scoring",
    "m": "--population",
    "threshold": "--votes",
}


def know_options(group: click.Group) -> None:
    for command in group.commands.values():
        _FLAGS.update({str(option.name): option.opts[-1] for option in command.params})


def as_options(message: str) -> str:
    """In one line, with the library's parameters as the options that set them."""

    def as_flag(match: re.Match[str]) -> str:
        if match["name"] not in _FLAGS:
            return match[0]
        return f"{_FLAGS[match['name']]} {match['value'] or ''}".rstrip()

    # Quoted text is the user's own, and is passed over.
    pattern = r"""(?<!\w)'[^']*'|\b(?P<name>[a-z_]+)=(?P<value>'[^']*'|[\w.-]*\w)?"""
    return re.sub(pattern, as_flag, " ".join(message.split("\n")))
