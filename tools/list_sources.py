"""Print the files that the build needs, one to a line. Meson cannot list a folder by itself."""

import sys
from pathlib import Path

folder, *patterns = sys.argv[1:]
for path in sorted(path for pattern in patterns for path in Path(folder).rglob(pattern)):
    print(path.relative_to(folder).as_posix())
