"""How objects that cache their properties are sent to workers."""

from dataclasses import fields
from typing import Any


class PickledAsFields:
    """A base for dataclasses with cached properties, which are left out of their pickles.

    Another thread may cache one while the object is pickled, and some cannot be pickled at all.
    """

    def __getstate__(self: Any) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}
