"""Import this before pydicom, which imports GDCM.

GDCM first tries Python 2's `dl` and `DLFCN`, and fails on any folder or module of those names that
lies beside the user's script.
"""

import sys

_hidden = {name: sys.modules.get(name) for name in ("dl", "DLFCN")}
sys.modules.update(dict.fromkeys(_hidden))  # type: ignore[arg-type]
try:
    import gdcm as gdcm
finally:
    for _name, _module in _hidden.items():
        del sys.modules[_name]
        if _module:
            sys.modules[_name] = _module
