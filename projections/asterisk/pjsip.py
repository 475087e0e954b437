"""Renders PJSIP objects. A phone's are named by its SIP username, and a trunk's by its id."""

from domain.model.kinds import Agent, Device, Group, Trunk
from domain.model.values import DtmfMode

TRUNK_PREFIX = "switchbook-trunk-"
LOCAL_OPTIONS_FILE = "switchbook-local.conf"
"""The administrator's options for every endpoint, such as a transport."""
MAX_AGENT_CONTACTS = 4
"""How many phones an agent may register. One more displaces an unreachable one, if there is one."""

# The first four options relay SIP and RTP through Asterisk to the source address of a phone's
# packets. Qualifying keeps that NAT binding alive, and detects an unreachable phone.
# A live phone on hold may send no RTP, so a session timer, at SIP's minimum, detects a dead one.
# The RTP timeout covers a phone that negotiates a longer interval. A trunk has no hold timeout:
# a carrier or an emergency service may hold a call without RTP indefinitely. The timeout and timer
# templates come first, so that the local options override them.
TEMPLATE_BLOCKS = {
    "switchbook-endpoint": f"""\
[switchbook-endpoint](!)
type=endpoint
direct_media=no
force_rport=yes
rewrite_contact=yes
rtp_symmetric=yes
rtp_timeout=300
allow_subscribe=no
#tryinclude {LOCAL_OPTIONS_FILE}
[switchbook-hold-timeout](!)
rtp_timeout_hold=300
[switchbook-device](!,switchbook-hold-timeout,switchbook-endpoint)
context=switchbook-device
allow_transfer=no
[switchbook-session-timer](!)
timers=always
timers_sess_expires=90
[switchbook-agent](!,switchbook-hold-timeout,switchbook-session-timer,switchbook-endpoint)
context=switchbook-agent
send_pai=yes
set_var=TRANSFER_CONTEXT=switchbook-transfer
[switchbook-trunk](!,switchbook-endpoint)
context=switchbook-trunk
allow_transfer=no
identify_by=ip
trust_id_inbound=yes
[switchbook-agent-aor](!)
type=aor
max_contacts={MAX_AGENT_CONTACTS}
remove_existing=yes
remove_unavailable=yes
qualify_frequency=10
[switchbook-device-aor](!)
type=aor
max_contacts=1
remove_existing=yes
qualify_frequency=30"""
}


def get_trunk_name(trunk: Trunk) -> str:
    return TRUNK_PREFIX + trunk.id.hex


def render_device_block(device: Device, group: Group, password: str) -> str:
    return _render_phone_block(
        device,
        render_media_options(group.dtmf_mode, group.codecs) + _render_acl(group.allowed_networks),
        password,
    )


def render_agent_block(agent: Agent, password: str) -> str:
    media = render_media_options("auto", ("ulaw", "alaw", "g722", "h264"))
    options = f"{media}\nset_var=SB_AGENT={agent.id.hex}{_render_acl(agent.allowed_networks)}"
    return _render_phone_block(agent, options, password)


def _render_acl(networks: tuple[str, ...]) -> str:
    return f"\ndeny=0.0.0.0/0,::/0\npermit={','.join(networks)}" if networks else ""


def get_block_option(block: str, name: str) -> str | None:
    """Return the first value of option `name` in `block`, unescaped, or None if it is absent."""
    _, separator, remainder = block.partition(f"\n{name}=")
    return remainder.partition("\n")[0].replace("\\;", ";") if separator else None


def _render_phone_block(phone: Device | Agent, options: str, password: str) -> str:
    name = phone.sip_username
    return (
        f"[{name}](switchbook-{phone.kind})\nauth={name}\naors={name}\n{options}\n"
        f"[{name}](switchbook-{phone.kind}-aor)\n{render_auth_section(name, name, password)}"
    )


def render_media_options(dtmf_mode: DtmfMode, codecs: tuple[str, ...]) -> str:
    return f"dtmf_mode={dtmf_mode}\nallow=!all,{','.join(codecs)}"


def render_auth_section(name: str, username: str, password: str) -> str:
    escaped = password.replace(";", "\\;")
    return f"[{name}]\ntype=auth\nusername={username}\npassword={escaped}"
