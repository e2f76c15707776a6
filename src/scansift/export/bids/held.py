"""The folder in which scans wait for required values, where the validator does not look."""

from collections.abc import Container, Iterable, Mapping

from scansift.export.bids.dataset import ANSWERS, HELD, SHEET, as_json, read_json
from scansift.export.bids.draft import Draft
from scansift.export.bids.entities import IMAGE_ENDING, Visit
from scansift.export.bids.schema import GRADIENT_CORRECTION
from scansift.export.bids.sheet import EVERY_MRI, Sheet, key_for, key_of
from scansift.export.ledger import VERSION
from scansift.export.outcome import Action
from scansift.export.plan import Plan
from scansift.io.grouping import by_key


class Held:
    """Plans a copy of each waiting scan, for a person to look at, and the sheet of questions.

    Attributes:
        copies: The files that the folder has, by their scans' keys.
        gradient_correction: The one answer for every MRI scan, once it is given.
    """

    def __init__(self, plan: Plan) -> None:
        earlier = (read_json(plan, ANSWERS) or {}).get("answers")
        self.sheet = Sheet(plan.ledger.root / SHEET, earlier)
        self.copies = by_key(plan.ledger.files_under(HELD, "sub-*"), key_of)
        self.gradient_correction = self.sheet.answers(EVERY_MRI).get(GRADIENT_CORRECTION)
        self._plan = plan

    def hold(self, visit: Visit, draft: Draft, questions: Iterable[str]) -> str:
        """Ask for a scan's values, and return the path of its copy."""
        name = "_".join([*visit.parts, key_for(draft.id), draft.suffix])
        self.sheet.ask(name, questions)
        self._plan.write(f"{HELD}/{name}.json", as_json(draft.sidecar))
        if not self._plan.locate(image := f"{HELD}/{name}{IMAGE_ENDING}"):
            self._plan.staged[image] = draft.converted.image
        return image

    def plan_copies_and_sheet(
        self, visits: Mapping[str, Visit | None], former: Container[Visit]
    ) -> None:
        """Clear away the scans that wait no longer, and put today's names in the sheet.

        Args:
            visits: By id, for all scans that the results know. None leaves no trace of one.
            former: The subjects and sessions that were renamed or left out.
        """
        by_scan = {key_for(scan_id): visit for scan_id, visit in visits.items()}

        def current_name(name: str) -> str | None:
            key = key_of(name)
            if key not in by_scan:
                return None if key != name and Visit.of_name(name).lies_in(former) else name
            visit = by_scan[key]
            return visit and "_".join([*visit.parts, name[name.index(key) :]])

        outcomes = [each for each in self._plan.outcomes.values() if each.id]
        places = {key_for(each.id or ""): each.destination for each in outcomes if each.destination}
        unread = {key_for(each.id or "") for each in outcomes if each.action is Action.ERROR}
        for key, paths in self.copies.items():
            name = paths[0].removeprefix(f"{HELD}/")
            if place := places.get(key):
                stem = place.partition(".")[0]
                self._plan.discard(*(each for each in paths if each.partition(".")[0] != stem))
            elif current_name(name) != name or (key in by_scan and key not in unread):
                self._plan.withdraw_files(*paths)
        self.sheet.rename(current_name)
        self.sheet.forget(key for key, visit in by_scan.items() if visit is None)
        self._plan_sheet()

    def _plan_sheet(self) -> None:
        """Keep the answers outside this folder too, as it is deleted before publishing."""
        answers = {key: own for key, own in self.sheet.given.items() if own}
        if answers or self._plan.locate(ANSWERS):
            self._plan.write(ANSWERS, as_json({"version": VERSION, "answers": answers}))
        self._plan.withdraw_files(*(f"{HELD}/{file.name}" for file in self.sheet.outdated))
        if content := self.sheet.content():
            self._plan.write(SHEET, content)
