"""Write a file whole or not at all."""

import contextlib
import errno
import os
import stat
from pathlib import Path


def write_whole(path: str | os.PathLike[str], data: bytes) -> None:
    """Write `data` so that `path` holds either its old content or all of the new.

    Parameters
    ----------
    path : path-like
        A new file gets the umask's permissions and an existing one keeps its
        own. A symbolic link stays, and its target is written. A device or a
        pipe is written directly.
    data : bytes
        The whole content.

    Raises
    ------
    OSError
        With `path` as its file name. No temporary file is left behind.
    """
    try:
        _write(Path(path), data)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None


def _write(path: Path, data: bytes) -> None:
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        mode = None
    if mode is not None and not stat.S_ISREG(mode):
        # Renaming would replace the device or pipe itself.
        path.write_bytes(data)
        return
    if mode is not None and not os.access(path, os.W_OK):
        # Renaming asks only the folder's permission, and would ignore the file's.
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))

    target = path.resolve()
    # Not derived from the target's name, which may already be as long as a name can be.
    temporary = target.with_name(f".acontrario-{os.urandom(8).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            if mode is not None:
                with contextlib.suppress(OSError):  # Some file systems have no modes.
                    temporary.chmod(stat.S_IMODE(mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except BaseException:
        with contextlib.suppress(OSError):
            temporary.unlink()
        raise
