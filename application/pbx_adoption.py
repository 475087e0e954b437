"""Adoption of a PBX whose configuration another store, or a later state, has written."""

from dataclasses import dataclass
from gettext import NullTranslations
from pathlib import Path

from domain.errors import InvalidInputError
from domain.messages import Message, make_message
from projections.asterisk.adoption import AdoptionPreview, preview_adoption
from projections.asterisk.ami import AmiClient
from projections.asterisk.ownership import OwnershipConflictError, OwnershipGuard
from store.store import Store


@dataclass(frozen=True)
class PbxAdoption:
    """This host's PBX, opened for adoption by `PbxService.open_adoption`."""

    _store: Store
    _directory: Path
    _guard: OwnershipGuard
    _ami: AmiClient | None
    ami_error: Message | None
    """Why AMI is unreachable, in which case only the files are compared."""

    def find_conflict(self) -> OwnershipConflictError | None:
        """Return the conflict that requires adoption, or None if this store owns the PBX."""
        try:
            self._guard.verify_ownership(self._ami)
        except OwnershipConflictError as conflict:
            return conflict
        return None

    def build_preview(self) -> AdoptionPreview:
        """Return what adoption would remove from the PBX now."""
        return preview_adoption(self._store, self._directory, self._ami)

    def confirm_adoption(
        self, conflict: OwnershipConflictError, confirmation: str, translations: NullTranslations
    ) -> None:
        """Record this store as the PBX's owner.

        Raises:
            InvalidInputError: `confirmation` is not the phrase of a fresh preview, in English or
                in the language of `translations`.
        """
        phrase = self.build_preview().confirmation
        if confirmation.strip() not in (phrase.render(), phrase.render(translations)):
            raise InvalidInputError(make_message("To apply this, type: {phrase}", phrase=phrase))
        self._guard.adopt_pbx(conflict, self._ami)
