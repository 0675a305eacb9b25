from typing import final

from .members import MemberUpdate

@final
class Medians(MemberUpdate): ...
