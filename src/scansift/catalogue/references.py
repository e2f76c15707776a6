"""Keep the references that screening was given, so that a later screening uses them again."""

from scansift.catalogue import rows
from scansift.catalogue.settings import Screening
from scansift.catalogue.store import Catalogue
from scansift.errors import ScansiftError
from scansift.screening.profile import Profile

PROFILE = "references.profile"


def remember_references(
    catalogue: Catalogue, screening: Screening, profile: Profile | None
) -> None:
    """Replace the folder's references: given scans, a new profile, or none."""
    with catalogue.db.transaction():
        if profile and catalogue.folder:
            profile.save(catalogue.folder / PROFILE)
        catalogue.update_settings(screening=screening)
        kept = ", ".join(map(str, screening.references))
        rows.forget(catalogue.db, f"state = 'reference' AND number NOT IN ({kept})")


def remembered_profile(catalogue: Catalogue) -> Profile | None:
    """Return the profile that the folder was last given, unless it has other references since."""
    if not (catalogue.folder and catalogue.settings.screening.has_profile):
        return None
    if not (file := catalogue.folder / PROFILE).is_file():
        raise ScansiftError(
            f"These results were screened against {file}, which is gone. Put it back, give "
            "references again, or give --forget-references."
        )
    return Profile.load(file)
