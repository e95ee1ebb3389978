"""Write a file so that a failure leaves neither half of it nor a damaged earlier one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def whole_or_nothing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` once the block ends well."""
    path = path.resolve()
    with TemporaryDirectory(dir=path.parent, prefix=".shortlist-") as folder:
        temporary = Path(folder) / path.name
        yield temporary
        if path.exists():
            temporary.chmod(path.stat().st_mode)
        temporary.replace(path)
