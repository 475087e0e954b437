"""The supported languages, their catalogues, and language negotiation."""

import re
from functools import cache
from gettext import GNUTranslations, NullTranslations
from importlib.resources import files

from domain.messages import ENGLISH_TRANSLATIONS

LANGUAGES = {"en": "English", "ko": "한국어"}


@cache
def load_translations(code: str) -> NullTranslations:
    """Load the compiled catalogue of `code`. Parsing the .po file would slow every command."""
    if code == "en":
        return ENGLISH_TRANSLATIONS
    with files("api").joinpath(f"locale/{code}.mo").open("rb") as catalogue_file:
        return GNUTranslations(catalogue_file)


def negotiate_language(preferences: str) -> str:
    """Return the first supported language in `preferences`, or "en".

    `preferences` is an `Accept-Language` value such as "ko-KR,ko;q=0.9,en", or a locale such as
    "ko_KR.UTF-8".
    """
    codes = (re.split("[-_.;@]", tag)[0].strip().lower() for tag in preferences.split(","))
    return next((code for code in codes if code in LANGUAGES), "en")
