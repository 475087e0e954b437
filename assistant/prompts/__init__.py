"""The system prompt. Its first line is its version, which every plan and usage row carries."""

from importlib.resources import files

_version_line, _, SYSTEM_PROMPT = (
    files(__name__).joinpath("system.md").read_text("utf-8").partition("\n\n")
)
PROMPT_VERSION = _version_line.removeprefix("version: ")
