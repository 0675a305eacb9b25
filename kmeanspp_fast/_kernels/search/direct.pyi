from typing import final

from .nearest import Search

@final
class DirectSearch(Search): ...
