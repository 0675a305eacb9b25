"""A hash of the kernels' sources. The build runs this file, and stores the hash with them."""

import hashlib
import sys
from pathlib import Path


def fingerprint(folder: Path) -> str:
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".h", ".pxd", ".pyx"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def is_built_from(libraries: str, sources: str) -> bool:
    stored = Path(libraries, "sources.sha256")
    return stored.exists() and stored.read_text().strip() == fingerprint(Path(sources))


if __name__ == "__main__":
    print(fingerprint(Path(sys.argv[1])))
