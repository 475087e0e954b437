"""Creates the directories and configuration files of the embedded Asterisk."""

from pathlib import Path

from domain.errors import UnavailableError
from domain.messages import make_message
from projections.asterisk.generated_files import GENERATED_FILES
from projections.asterisk.modules import REQUIRED_MODULES
from projections.asterisk.pjsip import LOCAL_OPTIONS_FILE
from projections.asterisk.requirements import AMI_RIGHTS, CDR_SETTINGS

WORKING_DIRECTORY = "/proc/self/cwd"
"""A short alias of Asterisk's directory: its control socket's path must fit about 100 bytes."""
_DIRECTORIES = {
    "astetcdir": "etc",
    "astvarlibdir": "lib",
    "astdbdir": "lib",
    "astkeydir": "lib",
    "astdatadir": "lib",
    "astagidir": "lib",
    "astcachedir": "lib",
    "astspooldir": "spool",
    "astrundir": "run",
    "astlogdir": "log",
}
_EXTRA_MODULES = (
    "res_timing_timerfd.so",
    "res_srtp.so",
    "res_security_log.so",
    "cdr_csv.so",
    "app_userevent.so",
    "res_clioriginate.so",
)
_EMPTY_CONFIG_NAMES = ("acl", "ccss", "cel", "pjproject", "udptl", "queuerules")


def write_embedded_config(
    directory: Path, program: Path, sip_port: int, ami_port: int, secret: str
) -> None:
    """Write a loopback-only configuration into `directory`. `secret` is the AMI user's password."""
    for subdirectory in (*_DIRECTORIES.values(), "log/cdr-csv", "spool/monitor", "lib/sounds"):
        (directory / subdirectory).mkdir(parents=True, exist_ok=True)
    module_directory, data_directory = _find_installation_directories(program)
    beep_paths = sorted(data_directory.glob("sounds/en*/beep.*"))
    links = {"documentation": data_directory / "documentation"}
    if beep_paths:
        links["sounds/en"] = beep_paths[0].parent
    for name, target in links.items():
        (directory / "lib" / name).unlink(missing_ok=True)
        (directory / "lib" / name).symlink_to(target)
    files = dict.fromkeys([f"{name}.conf" for name in _EMPTY_CONFIG_NAMES], "") | {
        "asterisk.conf": "[directories]\n"
        + "".join(
            f"{name} => {WORKING_DIRECTORY}/{subdirectory}\n"
            for name, subdirectory in _DIRECTORIES.items()
        )
        + f"astmoddir => {module_directory}\n[options]\nnocolor=yes",
        "modules.conf": "[modules]\nautoload=no\n"
        + "\n".join(f"load={module}" for module in (*REQUIRED_MODULES, *_EXTRA_MODULES)),
        "logger.conf": "[general]\nqueue_log=no\n[logfiles]\nmessages.log => warning,error\n"
        "security.log => security",
        "manager.conf": f"[general]\nenabled=yes\nbindaddr=127.0.0.1\nport={ami_port}\n"
        "disabledevents=Newexten,VarSet\n"
        f"[switchbook]\nsecret={secret}\nread=security\nwrite={AMI_RIGHTS}\nwritetimeout=10000",
        "cdr.conf": "".join(
            f"[{section}]\n" + "".join(f"{name}=yes\n" for name in names)
            for section, names in CDR_SETTINGS.items()
        ),
        "stasis.conf": "[declined_message_types]\ndecline=ast_channel_varset_type",
        "features.conf": "[general]\npickupexten=",
        "rtp.conf": "[general]\nrtpstart=10000\nrtpend=30000\nicesupport=no",
        "extensions.conf": "[general]",
        "queues.conf": "[general]",
        "pjsip.conf": "[global]\ntype=global\ntaskprocessor_overload_trigger=pjsip_only\n"
        f"[loopback]\ntype=transport\nprotocol=udp\nbind=127.0.0.1:{sip_port}",
        # Without `media_address`, the RTP of a TCP or TLS trunk is bound to every interface.
        LOCAL_OPTIONS_FILE: "transport=loopback\nmedia_address=127.0.0.1\n"
        "bind_rtp_to_media_address=yes",
        "indications.conf": "[general]\ncountry=us\n[us]\ndescription=US\n"
        "ringcadence=2000,4000\nring=440+480/2000,0/4000",
    }
    for file in GENERATED_FILES:
        files[file.included_by] += f"\n#tryinclude {file.name}"
    for name, text in files.items():
        (directory / "etc" / name).write_text(text + "\n")


def _find_installation_directories(program: Path) -> tuple[Path, Path]:
    """Return the module and data directories of `program`, whether installed or only unpacked."""
    prefix = program.resolve().parent.parent
    for root in (prefix / "usr", prefix):
        module_directories = [
            *root.glob("lib*/asterisk/modules"),
            *root.glob("lib/*/asterisk/modules"),
        ]
        candidates = (root / "share/asterisk", root / "var/lib/asterisk", Path("/var/lib/asterisk"))
        data_directories = [path for path in candidates if (path / "documentation").is_dir()]
        if module_directories and data_directories:
            return module_directories[0], data_directories[0]
    raise UnavailableError(
        make_message("The modules of {program} cannot be found.", program=str(program))
    )
