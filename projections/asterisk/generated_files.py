"""The three generated files: their format, their version hashes and atomic writes."""

import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from domain.errors import UnavailableError
from domain.messages import make_message

ConfigBlocks = Mapping[str, str]
"""A file's blocks, which blank lines separate, keyed by the name of each one's first section."""

VERSION_SECTION = "switchbook-version"
_FILE_HEADER = "; Written by Switchbook, which undoes edits. Change the configuration there.\n\n"
_COMMENT_PATTERN = re.compile(r"\n; [^\n]*")
_SECTION_PATTERN = re.compile(r"^\[([^\]\n]+)\]", re.MULTILINE)
_UNSAFE_CHARACTERS_PATTERN = re.compile(r"[^\w ]+")


@dataclass(frozen=True)
class RenderedFile:
    """The text of a generated file, and its version."""

    text: str
    version: str
    """A hash of the text without comments. It comes last, so it loads only after the rest."""


@dataclass(frozen=True)
class GeneratedFile:
    """A file that Asterisk's own file `included_by` includes, and that `module` loads."""

    included_by: str
    module: str
    version_template: str
    """The last block, with `{0}` for the version."""

    @property
    def name(self) -> str:
        return f"switchbook_{self.included_by}"

    def render(self, blocks: ConfigBlocks) -> RenderedFile:
        return self._append_version(
            _FILE_HEADER + "".join([f"{block}\n\n" for block in blocks.values()])
        )

    def parse_blocks(self, text: str) -> dict[str, str]:
        """Return the blocks of `text`, or none if it was edited after Switchbook wrote it."""
        body = text.partition(f"\n[{VERSION_SECTION}]")[0] + "\n"
        if self._append_version(body).text != text:
            return {}
        matches = ((_SECTION_PATTERN.search(block), block) for block in body.split("\n\n"))
        return {match[1]: block for match, block in matches if match}

    def _append_version(self, body: str) -> RenderedFile:
        version = sha256(_COMMENT_PATTERN.sub("", body).encode()).hexdigest()[:16]
        return RenderedFile(body + self.version_template.format(version), version)

    def read(self, directory: Path) -> str:
        """Return the file's text, or an empty string if it is missing or unreadable."""
        return read_file(directory / self.name)

    def write(self, directory: Path, text: str) -> None:
        """Replace the file. It holds passwords, so only its owner and group may read it."""
        replace_config_file(directory / self.name, text)

    def is_private(self, directory: Path) -> bool:
        """Return True if the group cannot write the file and other users cannot access it."""
        return not (directory / self.name).stat().st_mode & 0o027


def read_file(path: Path) -> str:
    """Return an empty string if `path` is missing or unreadable."""
    try:
        return path.read_bytes().decode(errors="replace")
    except OSError:
        return ""


def replace_config_file(path: Path, text: str, *, fsync: bool = True) -> None:
    """Replace `path` atomically, with mode 0640 and its directory's group."""
    temporary_path = path.with_name(f".{path.name}.new")
    try:
        temporary_path.unlink(missing_ok=True)
        with os.fdopen(
            os.open(temporary_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb"
        ) as file:
            directory_stat = path.parent.stat()
            with suppress(PermissionError):
                os.chown(
                    temporary_path,
                    directory_stat.st_uid if os.geteuid() == 0 else -1,
                    directory_stat.st_gid,
                )
                temporary_path.chmod(0o640)
            file.write(text.encode())
            file.flush()
            # Asterisk skips a file of the same size and mtime, and the kernel's clock is coarse.
            os.utime(temporary_path, ns=(time.time_ns(),) * 2)
            if fsync:
                os.fdatasync(file)
        temporary_path.replace(path)
    except OSError as error:
        with suppress(OSError):
            temporary_path.unlink()
        raise make_write_error(path, error) from None


def make_write_error(path: Path, error: OSError) -> UnavailableError:
    return UnavailableError(
        make_message(
            "Cannot write {path}: {cause}. Check the directory's permissions and free space.",
            path=str(path),
            cause=error.strerror or "",
        )
    )


def render_comment(name: str) -> str:
    """Return a comment with only the word characters of `name`: even a comment can break a file."""
    return "; " + _UNSAFE_CHARACTERS_PATTERN.sub(" ", name)


DIALPLAN_FILE = GeneratedFile(
    "extensions.conf", "pbx_config.so", f"[{VERSION_SECTION}]\nexten => s,1,Return({{0}})\n"
)
QUEUES_FILE = GeneratedFile(
    "queues.conf",
    "app_queue.so",
    f"[{VERSION_SECTION}]\nmember => Local/s@{VERSION_SECTION},0,{{0}}\n",
)
# Each PJSIP object type loads independently, so each has a version. The endpoint matches nothing.
PJSIP_FILE = GeneratedFile(
    "pjsip.conf",
    "res_pjsip.so",
    f"[{VERSION_SECTION}](switchbook-endpoint)\nidentify_by=ip\naccountcode={{0}}\n"
    f"[{VERSION_SECTION}]\ntype=aor\nvoicemail_extension={{0}}\n"
    f"[{VERSION_SECTION}]\ntype=auth\nusername={{0}}\npassword={{0}}\n",
)
GENERATED_FILES = (DIALPLAN_FILE, PJSIP_FILE, QUEUES_FILE)
