"""Renders and parses the blocks of the generated queues file, and its members' dialplan data."""

from collections.abc import Iterator

from domain.model.configuration import Configuration
from domain.model.kinds import Agent, Queue
from projections.asterisk.generated_files import VERSION_SECTION, ConfigBlocks, render_comment

HINT_CONTEXT = "switchbook-hints"
UNQUALIFIED_DEVICE_PREFIX = "switchbook-"
"""Names the custom device that is available while an agent has a phone that ignores OPTIONS."""
_MEMBER_PREFIX = "member => "
_UNAVAILABLE_MEMBER_STATES = "paused,invalid,unavailable"


def get_queue_name(queue: Queue) -> str:
    """Return `queue`'s name in Asterisk, which changes when its strategy becomes linear.

    Asterisk keeps members in order only in a queue that was created as linear.
    """
    return f"switchbook-{queue.id.hex}{'-linear' if queue.strategy == 'linear' else ''}"


def get_member_interface(username: str) -> str:
    """Return the Local channel that rings all of an agent's phones, in `dialplan/phones.conf`."""
    return f"Local/to-{username}@switchbook-member/n"


def parse_member_username(interface: str) -> str:
    """Return the SIP username in `interface`. A queue of an earlier release has PJSIP members."""
    return interface.removeprefix("PJSIP/").removeprefix("Local/to-").partition("@")[0]


def list_enabled_members(configuration: Configuration, queue: Queue) -> list[Agent]:
    agents = (configuration.get(Agent, agent_id) for agent_id in queue.members)
    return [agent for agent in agents if agent.enabled]


def render_hints(configuration: Configuration) -> str:
    """Return the context with each agent's state, by id: extensions ignore a username's dashes.

    The version endpoint is always unavailable. Without it, a hint that loads before its agent's
    endpoint would start as idle, and the queues would not be notified of the registration.
    """
    hints = {
        f"exten => {agent.id.hex},hint,PJSIP/{agent.sip_username}"
        f"&Custom:{UNQUALIFIED_DEVICE_PREFIX}{agent.sip_username}&PJSIP/{VERSION_SECTION}"
        for agent in configuration.all(Agent)
    }
    return "\n".join([f"[{HINT_CONTEXT}]", *sorted(hints)])


def merge_hints(before: str, after: str) -> str:
    """Return the context `before`, with the hints of the agents that only `after` has."""
    lines = before.splitlines()
    existing_keys = {line.partition(",")[0] for line in lines}
    lines += (line for line in after.splitlines() if line.partition(",")[0] not in existing_keys)
    return "\n".join(lines)


def render_queues(configuration: Configuration) -> dict[str, str]:
    blocks = {
        get_queue_name(queue): _render_queue(configuration, queue)
        for queue in configuration.all(Queue)
    }
    return dict(sorted(blocks.items()))


def _render_queue(configuration: Configuration, queue: Queue) -> str:
    return "\n".join(
        [
            f"[{get_queue_name(queue)}]",
            render_comment(queue.name),
            f"strategy={queue.strategy}",
            f"timeout={queue.ring_seconds}",
            f"wrapuptime={queue.wrapup_seconds}",
            "retry=1",
            "autofill=yes",
            "ringinuse=no",
            f"joinempty={_UNAVAILABLE_MEMBER_STATES}",
            f"leavewhenempty={_UNAVAILABLE_MEMBER_STATES}",
            # Queue's own gosub argument has another position in Asterisk 20 than in 21.
            "membergosub=switchbook-member-answer",
            *(
                f"{_MEMBER_PREFIX}{get_member_interface(agent.sip_username)},0,"
                f"{agent.sip_username},hint:{agent.id.hex}@{HINT_CONTEXT}"
                for agent in list_enabled_members(configuration, queue)
            ),
        ]
    )


def parse_members(block: str) -> list[str]:
    """Return the interface of each member in `block`."""
    return [interface for interface, _ in _iter_member_lines(block)]


def _iter_member_lines(block: str) -> Iterator[tuple[str, str]]:
    for line in block.split("\n"):
        if line.startswith(_MEMBER_PREFIX):
            yield line.removeprefix(_MEMBER_PREFIX).partition(",")[0], line


def parse_memberships(blocks: ConfigBlocks) -> set[tuple[str, str]]:
    """Return every (queue name, member interface) pair in `blocks`."""
    return {(queue, member) for queue, block in blocks.items() for member in parse_members(block)}


def merge_queue_blocks(before: ConfigBlocks, after: ConfigBlocks) -> ConfigBlocks:
    """Return the union of queues and members, to be loaded while the dialplan is replaced."""
    merged = {**before, **after}
    for name in before.keys() & after.keys():
        retained_members = set(parse_members(after[name]))
        merged[name] += "".join(
            f"\n{line}"
            for member, line in _iter_member_lines(before[name])
            if member not in retained_members
        )
    return dict(sorted(merged.items()))
