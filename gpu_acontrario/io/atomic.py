"""Write a file whole or not at all."""

import contextlib
import errno
import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path


def write_whole(path: str | os.PathLike[str], data: bytes, *, sync: bool = True) -> None:
    """Write `data` so that `path` holds either its old content or all of the new.

    Parameters
    ----------
    path : path-like
        A new file gets the umask's permissions and an existing one keeps its
        own. A symbolic link stays, and its target is written. A device or a
        pipe is written directly.
    data : bytes
        The whole content.
    sync : bool
        Wait for the disk, so that the promise holds through a power cut too.

    Raises
    ------
    OSError
        With `path` as its file name. No temporary file is left behind.
    """
    with _blaming(path):
        _write(Path(path), data, sync)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now the `OSError` that `write_whole` would raise after the work."""
    with _blaming(path):
        mode = _writable_mode(Path(path))
        if mode is None or stat.S_ISREG(mode):
            tempfile.TemporaryFile(dir=Path(path).resolve().parent).close()


@contextlib.contextmanager
def _blaming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Name the user's file in errors, not a temporary one."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None


def _writable_mode(path: Path) -> int | None:
    """Give the mode of what is at `path`, if there is anything."""
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return None
    if stat.S_ISDIR(mode):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    if not os.access(path, os.W_OK):
        # Renaming asks only the folder's permission, and would ignore the file's.
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    return mode


def _write(path: Path, data: bytes, sync: bool) -> None:
    mode = _writable_mode(path)
    if mode is not None and not stat.S_ISREG(mode):
        # Renaming would replace the device or pipe itself.
        path.write_bytes(data)
        return

    target = path.resolve() if path.is_symlink() else path
    # Not derived from the target's name, which may already be as long as a name can be.
    temporary = target.with_name(f".acontrario-{os.urandom(8).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            if mode is not None:
                with contextlib.suppress(OSError):  # Some file systems have no modes.
                    temporary.chmod(stat.S_IMODE(mode))
            file.write(data)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(target)
    except BaseException:
        with contextlib.suppress(OSError):
            temporary.unlink()
        raise
