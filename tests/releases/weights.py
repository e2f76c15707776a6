"""Store a taught model without the weights that the shipped model of 0.2.0 holds too.

A model is a zip, and its member `classes.npz` is another. `NAME.scansift.parts` is a folder with
the model's own members, and `index.json`, which gives the SHA-256 of every member in order.
"""

import hashlib
import io
import json
import shutil
import zipfile
from functools import cache
from pathlib import Path

SUFFIX = ".parts"
SHIPPED = Path(__file__).with_name("stored") / "0.2.0/shipped.scansift"


def take_apart(model):
    """Replace a model file by the folder of its own parts."""
    folder = model.with_name(model.name + SUFFIX)
    folder.mkdir()
    parts = {}
    index = _index(model.read_bytes(), parts)
    for digest in parts.keys() - _shipped_parts().keys():
        (folder / digest).write_bytes(parts[digest])
    (folder / "index.json").write_text(json.dumps(index, indent=1))
    model.unlink()


def put_together(folder):
    """Replace a folder of parts by the model file."""
    index = json.loads((folder / "index.json").read_text())
    parts = _shipped_parts() | {_digest(each): each for each in map(_read, folder.iterdir())}
    folder.with_suffix("").write_bytes(_zip(index, parts))
    shutil.rmtree(folder)


@cache
def _shipped_parts():
    parts = {}
    _index(_read(SHIPPED), parts)
    return parts


def _index(content, parts):
    """Give each member's hash by its name, and add its bytes to `parts` under that hash."""
    index = {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            member = archive.read(name)
            if name.endswith(".npz"):
                index[name] = _index(member, parts)
            else:
                index[name] = _digest(member)
                parts[index[name]] = member
    return index


def _zip(index, parts):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, entry in index.items():
            member = _zip(entry, parts) if isinstance(entry, dict) else parts[entry]
            archive.writestr(zipfile.ZipInfo(name), member)
    return content.getvalue()


def _read(file):
    return file.read_bytes()


def _digest(content):
    return hashlib.sha256(content).hexdigest()
