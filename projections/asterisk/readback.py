"""Reads back what Asterisk is running, since a reload succeeds even if it skips a bad line."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from domain.model.kinds import Trunk
from projections.asterisk.ami import AmiClient
from projections.asterisk.generated_files import (
    DIALPLAN_FILE,
    QUEUES_FILE,
    VERSION_SECTION,
    ConfigBlocks,
    GeneratedFile,
)
from projections.asterisk.pjsip import get_block_option
from projections.asterisk.pjsip_trunks import (
    get_identify_name,
    get_next_hop,
)
from projections.asterisk.queue_renderer import parse_members

_DIALPLAN_LINE_PATTERN = re.compile(
    r"^(?:\[(?P<context>.+)\]|(?:exten => (?P<exten>[^,]+),| same => )"
    r"(?P<priority>[^,]+),(?P<step>.+))$",
    re.MULTILINE,
)


def read_running_version(ami: AmiClient, file: GeneratedFile) -> str:
    """Return the loaded version of `file`, or an empty string if it is absent or inconsistent."""
    if file is DIALPLAN_FILE:
        versions = ami.evaluate_expressions([f"EVAL_EXTEN({VERSION_SECTION},s,1)"])
    elif file is QUEUES_FILE:
        versions = [
            row["Name"]
            for row in ami.fetch_event_list("QueueStatus", Queue=VERSION_SECTION)
            if "Name" in row
        ]
    else:
        fields = {"endpoint": "accountcode", "aor": "voicemail_extension", "auth": "username"}
        versions = ami.evaluate_expressions(
            _format_sorcery_expression(object_type, VERSION_SECTION, field)
            for object_type, field in fields.items()
        )
    return versions[0] if len(set(versions)) == 1 else ""


def is_dialplan_loaded(ami: AmiClient, dialplan: ConfigBlocks) -> bool:
    """Compare every step, since the version would not reveal an edit at Asterisk's console."""
    contexts: list[str] = []
    expected = set()
    extension = ""
    priority = 0
    for line in _DIALPLAN_LINE_PATTERN.finditer("\n".join(dialplan.values())):
        if line["context"]:
            contexts.append(line["context"])
            continue
        extension, priority = (line["exten"], 1) if line["exten"] else (extension, priority + 1)
        label = "hint" if line["priority"] == "hint" else str(priority)
        expected.add((contexts[-1], extension, label, line["step"].replace("\\;", ";")))
    return expected == {
        (
            step["Context"],
            step["Extension"],
            step["Priority"],
            step["Application"] + (f"({step['AppData']})" if "AppData" in step else ""),
        )
        for steps in ami.fetch_event_lists(
            [{"Action": "ShowDialPlan", "Context": context} for context in contexts]
        )
        for step in steps
        if "Priority" in step
    }


def find_mismatched_endpoints(
    ami: AmiClient, endpoints: ConfigBlocks, names: Iterable[str]
) -> list[str]:
    """Return those of `names` whose loaded objects differ from `endpoints`.

    Asterisk keeps the old version of an object that has a bad option. Every password is read.
    Reading an endpoint is slow, so only one is read of those that differ only in name.
    """
    expected: dict[str, tuple[str, str]] = {}
    seen_options = set()
    for name in names:
        block = endpoints.get(name, "")
        if not block or get_block_option(block, "password"):
            expected[_format_sorcery_expression("auth", name, "password")] = (
                name,
                get_block_option(block, "password") or "",
            )
        options = block.partition("\n[")[0].replace(f"={name}\n", "").partition("]")[2]
        if block and options not in seen_options:
            seen_options.add(options)
            codecs = (
                (get_block_option(block, "allow") or "").removeprefix("!all,").replace(",", "|")
            )
            expected[_format_sorcery_expression("endpoint", name, "allow")] = name, f"({codecs})"
            for field in ("dtmf_mode", "outbound_proxy", "from_user"):
                expected[_format_sorcery_expression("endpoint", name, field)] = (
                    name,
                    get_block_option(block, field) or "",
                )
    comparisons = zip(expected.values(), ami.evaluate_expressions(expected), strict=True)
    return sorted(
        {
            name
            for (name, expected_value), actual_value in comparisons
            if actual_value != expected_value
        }
    )


def find_unresolved_hosts(ami: AmiClient, trunks: Sequence[Trunk]) -> list[str]:
    """Return the hosts that Asterisk could not resolve, and so has no identify object for."""
    trunks = [trunk for trunk in trunks if trunk.enabled and not get_next_hop(trunk).uses_srv]
    endpoints = ami.evaluate_expressions(
        _format_sorcery_expression("identify", get_identify_name(trunk), "endpoint")
        for trunk in trunks
    )
    return sorted(
        {
            get_next_hop(trunk).host
            for trunk, endpoint in zip(trunks, endpoints, strict=True)
            if not endpoint
        }
    )


def find_mismatched_queues(ami: AmiClient, queues: ConfigBlocks) -> list[str]:
    """Return the `queues` whose strategy or static members differ. Dynamic members are ignored."""
    actual_settings: dict[str, set[str]] = {}
    for row in ami.fetch_event_list("QueueStatus"):
        if row["Event"] == "QueueParams":
            actual_settings[row["Queue"]] = {row["Strategy"]}
        elif row.get("Membership") == "static":
            actual_settings[row["Queue"]].add(row["Location"])
    return [
        name
        for name, block in queues.items()
        if actual_settings.get(name) != {get_block_option(block, "strategy"), *parse_members(block)}
    ]


def has_callers(ami: AmiClient, queue: str) -> bool:
    return any(
        row["Event"] == "QueueEntry" for row in ami.fetch_event_list("QueueStatus", Queue=queue)
    )


def find_unknown_time_zones(ami: AmiClient, zones: Iterable[str]) -> list[str]:
    """Return the `zones` that the PBX's host lacks, which Asterisk would silently treat as UTC."""
    year = datetime.now().year
    probes = [
        datetime(year, month, 15, tzinfo=ZoneInfo(zone)) for zone in zones for month in (1, 7)
    ]
    local_times = ami.evaluate_expressions(
        f"STRFTIME({probe.timestamp():.0f},{probe.tzinfo},%d%H%M)" for probe in probes
    )
    return sorted(
        {
            str(probe.tzinfo)
            for probe, local_time in zip(probes, local_times, strict=True)
            if local_time != "150000"
        }
    )


def _format_sorcery_expression(object_type: str, name: str, field: str) -> str:
    return f"AST_SORCERY(res_pjsip,{object_type},{name},{field})"
