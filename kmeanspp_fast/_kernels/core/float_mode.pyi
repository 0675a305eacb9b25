from collections.abc import Callable
from typing import Any

def call_in_default_mode[Result](
    function: Callable[..., Result], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Result: ...
