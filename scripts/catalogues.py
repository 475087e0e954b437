"""Updates the translation catalogues from the source. `make translate` runs this."""

import ast
import sys
from collections.abc import Iterator
from io import BytesIO
from itertools import chain
from pathlib import Path

from babel.messages import Catalog, Message
from babel.messages.extract import extract_from_file
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

from api.languages import LANGUAGES

ROOT = Path(__file__).parent.parent
CATALOGUE_PATHS = {code: ROOT / f"api/locale/{code}.po" for code in LANGUAGES if code != "en"}

_SOURCE_PACKAGES = (
    "domain",
    "migrations",
    "store",
    "projections",
    "application",
    "assistant",
    "api",
)
_JINJA_OPTIONS = {"newstyle_gettext": "true", "trimmed": "true", "silent": "false"}


class ReproducibleCatalogue(Catalog):
    """Omits dates, names and versions from the header, so that only messages cause a diff."""

    @property  # type: ignore[misc]
    def mime_headers(self) -> list[tuple[str, str]]:
        return [
            ("Language", str(self.locale)),
            ("Plural-Forms", self.plural_forms),
            ("Content-Type", "text/plain; charset=utf-8\n"),
        ]


def extract_messages() -> ReproducibleCatalogue:
    """Return every message template in the source, with the files that use it."""
    catalogue = ReproducibleCatalogue()
    for package in _SOURCE_PACKAGES:
        for pattern, extract_ids in (
            ("*.py", _extract_from_python),
            ("*.html", _extract_from_template),
        ):
            for path in sorted((ROOT / package).rglob(pattern)):
                for message_id in extract_ids(path):
                    catalogue.add(message_id, locations=[(path.relative_to(ROOT).as_posix(), 0)])
    return catalogue


def _extract_from_python(path: Path) -> Iterator[str | tuple[str, ...]]:
    """Babel's own extractor rejects an f-string among a call's arguments."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        match node:
            case ast.Call(ast.Name("make_message" | "gettext_noop"), [ast.Constant(str(template))]):
                yield template
            case ast.Call(
                ast.Name("make_plural_message"),
                [ast.Constant(str(singular)), ast.Constant(str(plural)), _],
            ):
                yield singular, plural


def _extract_from_template(path: Path) -> Iterator[str | tuple[str, ...]]:
    return (
        message_id
        for _, message_id, _, _ in extract_from_file("jinja2", path, options=_JINJA_OPTIONS)
    )


def read_catalogue(path: Path) -> Catalog:
    with path.open("rb") as file:
        return read_po(file, abort_invalid=True)


def merge_catalogue(old: Catalog, source: Catalog) -> ReproducibleCatalogue:
    """Return the messages of `source`, with their translations from `old` where they exist."""
    merged = ReproducibleCatalogue(old.locale, header_comment=old.header_comment, fuzzy=False)
    for source_message in source:
        if source_message.id:
            merged[source_message.id] = message = source_message.clone()
            if (old_message := old.get(source_message.id)) and old_message.id == source_message.id:
                message.string = old_message.string
                message.user_comments = old_message.user_comments
                message.flags |= old_message.flags & {"fuzzy"}
    return merged


def collect_retired_messages(source: Catalog, *catalogues: Catalog) -> ReproducibleCatalogue:
    """Return the translations of Python messages that `source` no longer uses.

    A stored message holds its English template, so its translation must outlive a rewording.
    """
    retired = ReproducibleCatalogue(catalogues[0].locale, header_comment="", fuzzy=False)
    for message in chain(*catalogues):
        is_page_only = {Path(path).suffix for path, _ in message.locations} == {".html"}
        is_translated = all(get_plural_forms(message.string))
        if message.id and message.id not in source and is_translated and not is_page_only:
            retired.add(message.id, message.string)
    return retired


def compile_catalogues(*catalogues: Catalog) -> bytes:
    """Return one `.mo` file with the messages of all `catalogues`."""
    combined = ReproducibleCatalogue(catalogues[0].locale, fuzzy=False)
    for message in chain(*catalogues):
        if message.id:
            combined[message.id] = message
    write_mo(file := BytesIO(), combined)
    return file.getvalue()


def get_retired_path(path: Path) -> Path:
    return path.with_suffix(".retired.po")


def write_catalogues(path: Path, catalogue: Catalog, source: Catalog) -> None:
    """Replace the catalogue at `path`, its retired messages and the compiled file of both."""
    retired_path = get_retired_path(path)
    previous = [read_catalogue(file) for file in (path, retired_path) if file.exists()]
    retired = collect_retired_messages(source, *previous)
    for output_path, messages in ((path, catalogue), (retired_path, retired)):
        with output_path.open("wb") as file:
            write_po(file, messages, width=0, sort_output=True, include_lineno=False)
    path.with_suffix(".mo").write_bytes(compile_catalogues(catalogue, retired))


def get_plural_forms(text: str | tuple[str, ...] | list[str] | None) -> list[str]:
    return list(text) if isinstance(text, tuple | list) else [text or ""]


def find_untranslated(catalogue: Catalog) -> list[Message]:
    """Return the messages that are fuzzy or lack a translation of any plural form."""
    return [
        message
        for message in catalogue
        if message.id
        and (message.fuzzy or not all(map(str.strip, get_plural_forms(message.string))))
    ]


def main() -> int:
    """Rewrite every catalogue, and return exit status 1 if a message is untranslated."""
    source = extract_messages()
    has_untranslated = False
    for path in CATALOGUE_PATHS.values():
        catalogue = merge_catalogue(read_catalogue(path), source)
        write_catalogues(path, catalogue, source)
        for message in find_untranslated(catalogue):
            print(f"{path.relative_to(ROOT)}: translate {get_plural_forms(message.id)[0]!r}")
            has_untranslated = True
    return int(has_untranslated)


if __name__ == "__main__":
    sys.exit(main())
