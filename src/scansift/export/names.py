"""Name a visit's new scans, leaving the names of its old ones as they are."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from scansift.export.draft import Draft
from scansift.outputs.visits import Visit

IMAGE_ENDING = ".nii.gz"

# The entities that each kind of file may have, in the order that BIDS fixes.
_BY_FOLDER = {
    "anat": ("task", "acq", "ce", "rec", "run", "echo", "part"),
    "func": ("task", "acq", "ce", "rec", "dir", "run", "echo", "part"),
    "dwi": ("acq", "rec", "dir", "run", "part"),
    "perf": ("acq", "rec", "dir", "run"),
    "pet": ("task", "trc", "rec", "run"),
}
_BY_SUFFIX = dict.fromkeys(("ADC", "trace"), ("acq", "rec", "dir", "run"))


@dataclass(frozen=True, slots=True)
class Name:
    """Where a scan lies.

    Attributes:
        prefix: The path in the data set up to the suffix, which all the scan's files share.
        family: What the name would be if the visit held nothing else like it.
        acq: The label that sets its protocol apart within the family.
    """

    prefix: str
    suffix: str
    family: str
    protocol: str
    acq: str

    @property
    def image(self) -> str:
        """The image's path in the data set."""
        return f"{self.prefix}{self.suffix}{IMAGE_ENDING}"


def visit_parts(visit: Visit) -> list[str]:
    """Return the `sub-` and `ses-` that begin a visit's paths and file names."""
    return [f"{key}-{label}" for key, label in zip(("sub", "ses"), visit, strict=True) if label]


def name_all(
    visit: Visit, drafts: Sequence[Draft], old: Sequence[Name], exists: Callable[[str], bool]
) -> list[Name]:
    """Tell other parameters apart by `acq-`, and repeats by `run-`.

    Args:
        drafts: In order of acquisition.
        old: The names that the visit's scans already have.
        exists: Whether the data set has an image at a path, whoever put it there.
    """

    def prefix(draft: Draft, entities: Mapping[str, str]) -> str:
        allowed = _BY_SUFFIX.get(draft.suffix) or _BY_FOLDER.get(draft.folder, ("acq", "run"))
        pairs = [f"{key}-{entities[key]}" for key in allowed if entities.get(key)]
        parts = visit_parts(visit)
        return "/".join([*parts, draft.folder, "_".join([*parts, *pairs, ""])])

    def name(draft: Draft, entities: Mapping[str, str], family: str) -> Name:
        acq = entities.get("acq", "")
        return Name(prefix(draft, entities), draft.suffix, family, draft.protocol, acq)

    def is_free(candidate: Name) -> bool:
        return not exists(candidate.image) and all(candidate.image != each.image for each in names)

    starts = [{**_echo_entities(draft, drafts), **draft.entities} for draft in drafts]
    families = [prefix(draft, starts[at]) + draft.suffix for at, draft in enumerate(drafts)]
    names: list[Name] = []
    for draft, start, family in zip(drafts, starts, families, strict=True):
        kin = [each for each in (*old, *names) if each.family == family]
        peers = [each for each, other in zip(drafts, families, strict=True) if other == family]
        entities = start | {"acq": _acq(draft, start.get("acq", ""), kin, peers)}
        chosen = name(draft, entities, family)
        alike = [each.protocol for each in peers].count(draft.protocol)
        repeats = [each.protocol for each in kin].count(draft.protocol) + alike > 1
        if repeats or not is_free(chosen):
            # An earlier scan with no `run-` keeps its name, and counts as the first.
            runs = count(1 if is_free(chosen) else 2)
            numbered = (name(draft, entities | {"run": str(run)}, family) for run in runs)
            chosen = next(filter(is_free, numbered))
        names.append(chosen)
    return names


def _acq(draft: Draft, own: str, kin: Sequence[Name], peers: Sequence[Draft]) -> str:
    for each in kin:
        if each.protocol == draft.protocol:
            return each.acq
    if not kin and all(each.protocol == draft.protocol for each in peers):
        return own
    labels = (f"{own}{draft.voxels.plane}{number if number > 1 else ''}" for number in count(1))
    return next(label for label in labels if all(each.acq != label for each in kin))


def _echo_entities(draft: Draft, drafts: Sequence[Draft]) -> dict[str, str]:
    """Mark the echoes of one series as such."""

    def series(each: Draft) -> tuple[object, ...]:
        keys = ("SeriesNumber", "SeriesDescription")
        return (*map(each.sidecar.get, keys), each.shape) if _has_echo(each) else (id(each),)

    echoes = [each for each in drafts if series(each) == series(draft)]
    if {each.label for each in echoes} == {"PD", "T2w"}:
        return {"acq": "PDT2"}
    times = sorted({each.sidecar.get("EchoTime", 0) for each in echoes if _has_echo(each)})
    return {"echo": str(times.index(draft.sidecar["EchoTime"]) + 1)} if len(times) > 1 else {}


def _has_echo(draft: Draft) -> bool:
    sidecar = draft.sidecar
    return "SeriesNumber" in sidecar and isinstance(sidecar.get("EchoTime"), int | float)
