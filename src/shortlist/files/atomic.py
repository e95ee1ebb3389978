"""Write a file so that a failure leaves neither half of it nor a damaged earlier one."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def check_writable(path: Path) -> None:
    """Renaming over a file ignores its permissions, so they are checked here."""
    # Any other error, such as a loop of links, is the user's to see.
    with suppress(FileNotFoundError, NotADirectoryError):
        if not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            raise PermissionError(f"{str(path)!r} is read-only. Choose another name.")
    folder = path.resolve().parent
    if folder.is_dir() and not os.access(folder, os.W_OK):
        raise PermissionError(f"The folder of {str(path)!r} is read-only. Choose another.")


@contextmanager
def whole_or_nothing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` once the block ends well."""
    check_writable(path)
    path = path.resolve()
    with _unwinding_on_stop(), TemporaryDirectory(dir=path.parent, prefix=".shortlist-") as folder:
        temporary = Path(folder) / path.name
        yield temporary
        if path.exists():
            temporary.chmod(path.stat().st_mode)
        temporary.replace(path)


@contextmanager
def _unwinding_on_stop() -> Iterator[None]:
    """A signal that would end the process at once ends it after the inner blocks clean up."""
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise SystemExit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    taken = [n for n in STOP_SIGNALS if is_main and signal.getsignal(n) == signal.SIG_DFL]
    try:
        for number in taken:
            signal.signal(number, unwind)
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
