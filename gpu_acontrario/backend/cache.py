"""Compiled kernels on disk: one file for each kernel, argument types and device."""

import contextlib
import hashlib
import logging
import os
import uuid
from pathlib import Path

import platformdirs

compile_log = logging.getLogger("gpu_acontrario.compile")
_DIGEST_SIZE = hashlib.sha256().digest_size


def folder() -> Path:
    """Give the folder of the cache."""
    return Path(os.environ.get("ACONTRARIO_CACHE") or platformdirs.user_cache_dir("gpu_acontrario"))


def load(name: str, key: str) -> bytes | None:
    """Read what `store` wrote under this key, unless it is missing or damaged."""
    with contextlib.suppress(OSError):
        content = _path(name, key).read_bytes()
        digest, code = content[:_DIGEST_SIZE], content[_DIGEST_SIZE:]
        if digest == hashlib.sha256(code).digest():
            return code
    compile_log.info("compiling %s", name)
    return None


def store(name: str, key: str, code: bytes) -> None:
    """Keep `code` for later processes. Where nothing can be written, they compile again."""
    path = _path(name, key)
    partial = path.with_suffix(f".{uuid.uuid4().hex}")
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            partial.write_bytes(hashlib.sha256(code).digest() + code)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def _path(name: str, key: str) -> Path:
    return folder() / f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.bin"
