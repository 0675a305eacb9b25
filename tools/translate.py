"""Translate to C each .pyx that has changed, or that cimports a file which has.

Cython takes four times as long to start as to translate one of these modules, so a few processes
translate them all. It resolves relative cimports by folder, so the sources are first copied into
the package's layout.
"""

import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from Cython.Build.Dependencies import create_dependency_tree
from Cython.Compiler.Main import CompilationOptions, compile_single, default_options

MAX_PROCESSES = 8
DIRECTIVES = {
    "language_level": 3,
    "cdivision": True,
    "wraparound": False,
    "auto_pickle": False,
    "autotestdict": False,
    "binding": False,
    "freethreading_compatible": True,  # team.pyx has the only shared state, and says why it is safe
    "always_allow_keywords": False,
}


def copy_sources(sources: Path, directives: dict[str, object]) -> list[Path]:
    """Returns the copies of the .pyx files. All are new if the directives have changed."""
    package, stamp = Path("kmeanspp_fast/_kernels"), Path("directives.txt")
    if not stamp.exists() or stamp.read_text() != repr(directives):
        shutil.rmtree(package, ignore_errors=True)
        stamp.write_text(repr(directives))
    copies = []
    for source in sorted([*sources.rglob("*.pxd"), *sources.rglob("*.pyx")]):
        copies.append(copy := package / source.relative_to(sources))
        if not copy.exists() or copy.read_bytes() != source.read_bytes():
            copy.parent.mkdir(parents=True, exist_ok=True)
            source.copy(copy)
    for folder in {package.parent, package, *(copy.parent for copy in copies)}:
        (folder / "__init__.py").touch()
    return [copy for copy in copies if copy.suffix == ".pyx"]


def translate(directives: dict[str, object], source: Path) -> int:
    """Returns the number of errors."""
    output, name = Path(f"{source.stem}.c"), ".".join(source.with_suffix("").parts)
    options = CompilationOptions(
        default_options, compiler_directives=directives, include_path=["."], output_file=str(output)
    )
    if n_errors := compile_single(str(source), options, name).num_errors:
        output.unlink(missing_ok=True)
    return n_errors


def main() -> int:
    sources, output, boundscheck = Path(sys.argv[1]).resolve(), sys.argv[2], sys.argv[3] == "true"
    os.chdir(output)
    directives = DIRECTIVES | {"boundscheck": boundscheck}
    modules, tree = copy_sources(sources, directives), create_dependency_tree()
    stale = [
        module
        for module in modules
        if not (translated := Path(f"{module.stem}.c")).exists()
        or tree.newest_dependency(str(module))[0] > translated.stat().st_mtime
    ]
    with ProcessPoolExecutor(min(os.process_cpu_count() or 1, MAX_PROCESSES)) as pool:
        return int(any(list(pool.map(partial(translate, directives), stale))))


if __name__ == "__main__":
    sys.exit(main())
