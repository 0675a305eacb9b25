"""Check that each layer of src/ cimports only from itself and from the layers before it."""

import re
import sys
from pathlib import Path

LAYERS = "core data tiles search update lloyd transport seeding pairwise fits".split()  # noqa: SIM905
CIMPORT = re.compile(r"^\s*from (?:\.\.|kmeanspp_fast\._kernels\.)(\w+)\S* c?import", re.MULTILINE)


def faults(folder: Path) -> list[str]:
    found = []
    for path in sorted([*folder.rglob("*.pxd"), *folder.rglob("*.pyx")]):
        if path.parent.name not in LAYERS:
            found.append(f"{path} is in none of the layers")
            continue
        allowed = LAYERS[: LAYERS.index(path.parent.name) + 1]
        used = CIMPORT.findall(path.read_text(encoding="utf-8"))
        found += [f"{path} must not cimport from {layer}" for layer in used if layer not in allowed]
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
