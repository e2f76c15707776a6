"""The folder in which scans wait for required values, where the validator does not look."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from scansift.export.bids.dataset import ANSWERS, HELD, SHEET, as_json, read_json
from scansift.export.bids.draft import Draft
from scansift.export.bids.entities import IMAGE_ENDING, Visit
from scansift.export.bids.sheet import Sheet, key_for, key_of
from scansift.export.ledger import VERSION, Ledger


class Held:
    """A copy of each waiting scan, for a person to look at, and the sheet of questions."""

    def __init__(self, ledger: Ledger) -> None:
        self._earlier = read_json(ledger.root / ANSWERS) or {}
        self.sheet = Sheet(ledger.root / SHEET, self._earlier.get("answers"))
        self._ledger = ledger
        self._files: defaultdict[str, list[str]] = defaultdict(list)
        for file in sorted((ledger.root / HELD).glob("sub-*")):
            self._files[key_of(file.name)].append(f"{HELD}/{file.name}")

    def images(self, key_start: str) -> list[str]:
        """List the held images whose keys begin in a certain way."""
        files = (
            file for key, own in self._files.items() if key.startswith(key_start) for file in own
        )
        return [file for file in files if file.endswith(IMAGE_ENDING)]

    def rekey(self, keys: Mapping[str, str]) -> None:
        """Know some scans by other keys from now on."""
        self.sheet.rekey(keys)
        for old in keys.keys() & self._files.keys():
            for path in self._files.pop(old):
                self._files[keys[old]].append(new := path.replace(old, keys[old]))
                if not self._ledger.dry_run:
                    self._ledger.move(self._ledger.root / path, new)
        self.save()

    def hold(self, visit: Visit, draft: Draft, questions: Iterable[str]) -> str:
        """Ask for a scan's values, and return the path of its copy."""
        key = key_for(draft.id)
        name = "_".join([*visit.parts, key, draft.suffix])
        self.sheet.ask(name, questions)
        image, sidecar = (f"{HELD}/{name}{ending}" for ending in (IMAGE_ENDING, ".json"))
        if image not in self._files[key]:
            self.release(draft.id, has_other_copy=True)
            self._files[key] = [image, sidecar]
            if not self._ledger.dry_run:
                self._ledger.write(sidecar, as_json(draft.sidecar))
                self._ledger.move(draft.converted.image, image)
        return image

    def release(self, scan_id: str, *, has_other_copy: bool) -> None:
        """Clear away the copy of a scan that waits no longer."""
        paths = self._files.pop(key_for(scan_id), [])
        if paths and not has_other_copy:
            self._ledger.set_aside(*paths)
        elif not self._ledger.dry_run:
            for path in paths:
                (self._ledger.root / path).unlink(missing_ok=True)

    def save(self) -> None:
        """Write the sheet, and keep its answers, as this folder is deleted before publishing."""
        answers = {key: own for key, own in self.sheet.given.items() if own}
        if as_json(answers) != as_json(self._earlier.get("answers", {})):
            self._earlier = {"version": VERSION, "answers": answers}
            self._ledger.write(ANSWERS, as_json(self._earlier))
        if not self._ledger.dry_run:
            self.sheet.save()
