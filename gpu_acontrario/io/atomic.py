"""Write a file whole or not at all."""

import contextlib
import errno
import os
import shutil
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
        mode = _writable_mode(Path(path))
        if mode is not None and not stat.S_ISREG(mode):
            # Renaming would replace the device or pipe itself.
            Path(path).write_bytes(data)
            return
        with new_file(path, sync=sync) as temporary:
            temporary.write_bytes(data)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now the `OSError` that `write_whole` would raise after the work."""
    with _blaming(path):
        mode = _writable_mode(Path(path))
        if mode is None or stat.S_ISREG(mode):
            check_folder_writable(Path(path).resolve().parent, os.fspath(path))


def check_folder_writable(folder: Path, blamed: str) -> None:
    """Raise an `OSError` that names `blamed` if nothing can be made in this folder."""
    with _blaming(blamed):
        tempfile.TemporaryFile(dir=folder).close()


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


@contextlib.contextmanager
def new_file(path: str | os.PathLike[str], *, sync: bool = True) -> Iterator[Path]:
    """Give an empty hidden file to fill, which takes the place of `path` if all goes well."""
    target, temporary = _with_temporary(path)
    try:
        with _blaming(path):
            mode = _writable_mode(target)
            if mode is not None and not stat.S_ISREG(mode):
                raise OSError(errno.ESPIPE, "Only a regular file can be written in parts")
            temporary.touch(exist_ok=False)
            _keep_mode(temporary, mode and mode | stat.S_IWUSR)
        yield temporary
        with _blaming(path):
            if sync:
                _sync(temporary)
            _keep_mode(temporary, mode)
            temporary.replace(target)
    except BaseException:
        with contextlib.suppress(OSError):
            temporary.unlink()
        raise


@contextlib.contextmanager
def new_folder(path: str | os.PathLike[str], *, sync: bool = True) -> Iterator[Path]:
    """As `new_file`, for a folder. The caller has checked that an existing one may go."""
    target, temporary = _with_temporary(path)
    old = temporary.with_suffix(".old")
    try:
        with _blaming(path):
            temporary.mkdir()
            _keep_mode(temporary, target.stat().st_mode if target.exists() else None)
        yield temporary
        with _blaming(path):
            for file in temporary.rglob("*") if sync else ():
                if file.is_file():
                    _sync(file)
            if target.exists():  # No portable call swaps two folders.
                target.rename(old)
            temporary.rename(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        shutil.rmtree(old, ignore_errors=True)
        shutil.rmtree(temporary, ignore_errors=True)


def _with_temporary(path: str | os.PathLike[str]) -> tuple[Path, Path]:
    target = Path(os.path.realpath(path))
    # Not derived from the target's name, which may already be as long as a name can be.
    return target, target.with_name(f".acontrario-{os.urandom(8).hex()}.tmp")


def _keep_mode(path: Path, mode: int | None) -> None:
    if mode is not None:
        with contextlib.suppress(OSError):  # Some file systems have no modes.
            path.chmod(stat.S_IMODE(mode))


def _sync(path: Path) -> None:
    with path.open("ab") as file:
        os.fsync(file.fileno())
