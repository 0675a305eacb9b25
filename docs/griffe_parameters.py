"""Shows each docstring's parameters on the site as they are written. zensical.toml loads this.

Griffe, which reads the docstrings, otherwise guesses wrongly in two ways. It takes the first of
`{"a", "b"}` for the default, and gives every name in `a, b, c` the type and default of the first.
"""

import re
from textwrap import dedent

import griffe

SECTION = re.compile(r"^Parameters\n-+\n(.*?)(?=^\w+\n-+$|\Z)", re.MULTILINE | re.DOTALL)
ENTRY = re.compile(r"^(\S.*?)(?: : (.*))?$((?:\n(?: .*)?$)*)", re.MULTILINE)


class ParametersAsWritten(griffe.Extension):
    def on_object(self, *, obj: griffe.Object, **kwargs: object) -> None:
        if not (obj.docstring and (written := SECTION.search(obj.docstring.value))):
            return
        for section in obj.docstring.parsed:
            if section.kind is griffe.DocstringSectionKind.parameters:
                section.value = [
                    griffe.DocstringParameter(
                        names, annotation=kind or None, description=dedent(text).strip()
                    )
                    for names, kind, text in ENTRY.findall(written[1])
                ]
