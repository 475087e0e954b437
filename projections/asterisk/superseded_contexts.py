"""Finds the contexts of earlier versions of the dialplan's logic, and the calls still in them."""

from collections.abc import Set

from projections.asterisk.ami import AmiClient
from projections.asterisk.generated_files import VERSION_SECTION, ConfigBlocks


def find_superseded_contexts(loaded: ConfigBlocks, desired: ConfigBlocks) -> ConfigBlocks:
    """Return the contexts of `loaded` that belong to another version of the logic."""
    return {name: block for name, block in loaded.items() if name not in desired}


def has_channels(ami: AmiClient, contexts: Set[str]) -> bool:
    """Return True if a channel may be executing one of `contexts`.

    EVAL_EXTEN briefly moves a channel to the context that it reads, so a channel in the version
    context may belong to any version.
    """
    return any(
        row["Context"] in contexts or row["Context"] == VERSION_SECTION
        for row in ami.fetch_event_list("CoreShowChannels")
    )
