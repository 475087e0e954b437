"""Checks that an existing Asterisk meets Switchbook's requirements, with a fix for each failure."""

import os
import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from domain.errors import UnavailableError
from domain.frozen_model import FrozenModel
from domain.messages import Message, make_message
from projections.asterisk import runtime_checks
from projections.asterisk.ami import AmiClient
from projections.asterisk.config_parser import AsteriskConfigFile
from projections.asterisk.generated_files import (
    DIALPLAN_FILE,
    GENERATED_FILES,
    PJSIP_FILE,
    GeneratedFile,
)
from projections.asterisk.modules import (
    REQUIRED_MODULES,
    describe_missing_codecs,
    describe_missing_modules,
    find_missing_codecs,
    find_missing_modules,
)
from projections.asterisk.readback import read_running_version
from projections.asterisk.trunk_transports import find_transport_problems, parse_transport_usages
from projections.asterisk.versions import UnsupportedVersionError

AMI_RIGHTS = "system,reporting,agent,command"
CDR_SETTINGS = {
    "general": ("enable", "unanswered", "congestion"),
    "csv": ("usegmtime", "loguniqueid", "loguserfield", "newcdrcolumns"),
}
_REQUIRED_AMI_ACTIONS = ("Reload", "DBPut", "DBGetTree", "Getvar", "ShowDialPlan")
_ENDPOINT_CODECS_PATTERN = re.compile(r"^aors=(.+)\n(?:[^\[\n].*\n)*?allow=!all,(.+)", re.MULTILINE)
_TRUE_VALUES = ("yes", "true", "y", "t", "1", "on")


class RequirementCheck(FrozenModel):
    """The result of checking one requirement, which `what` describes."""

    what: Message
    fix: Message | None
    """None if the check passed."""


def check_asterisk(
    directory: Path, ami_url: str | None, cdr_dir: Path | None
) -> Iterator[RequirementCheck]:
    """Yield the result of each check of the files and, over AMI, the PBX. Nothing is modified."""
    yield _make_check(
        make_message("Switchbook may write to {directory}", directory=str(directory)),
        os.access(directory, os.W_OK),
        make_message("Let this user write there, or correct SWITCHBOOK_ASTERISK_DIR."),
    )
    # The generated files may be in a subdirectory of Asterisk's configuration directory.
    config_directory = (
        directory.parent if (directory.parent / DIALPLAN_FILE.included_by).exists() else directory
    )
    cdr_changed_at = None
    try:
        yield from (
            _check_include(config_directory, file, directory.relative_to(config_directory))
            for file in GENERATED_FILES
        )
        yield from _check_config_files(config_directory)
        cdr_config = AsteriskConfigFile(config_directory, "cdr.conf")
        csv_options = cdr_config.sections.get("csv", {})
        if all(csv_options.get(name) in _TRUE_VALUES for name in CDR_SETTINGS["csv"]):
            cdr_changed_at = cdr_config.get_change_time()
    except PermissionError as error:
        description = make_message("This user may read {path}", path=error.filename)
        yield RequirementCheck(
            what=description, fix=make_message("Run this check as root, or as Asterisk's user.")
        )
    yield _make_check(
        make_message("Switchbook may read the call records"),
        bool(cdr_dir and os.access(cdr_dir, os.R_OK | os.X_OK)),
        make_message(
            "Set SWITCHBOOK_CDR_DIR to the directory of Master.csv, and let this user read it."
        ),
    )
    ami_description = make_message("AMI answers")
    if not ami_url:
        yield RequirementCheck(
            what=ami_description,
            fix=make_message("Set SWITCHBOOK_AMI_URL to ami://user:secret@host:port."),
        )
        return
    version_description = make_message("Asterisk's version is supported")
    with closing(AmiClient(ami_url)) as ami:
        try:
            ami.open()
            yield RequirementCheck(what=ami_description, fix=None)
            yield RequirementCheck(what=version_description, fix=None)
            yield from _check_over_ami(ami, directory)
            yield from _check_running_settings(ami, cdr_changed_at, cdr_dir)
        except UnsupportedVersionError as error:
            yield RequirementCheck(what=version_description, fix=error.message)
        except UnavailableError as error:
            yield RequirementCheck(what=ami_description, fix=error.message)


def _make_check(description: Message, is_satisfied: bool, fix: Message) -> RequirementCheck:
    return RequirementCheck(what=description, fix=None if is_satisfied else fix)


def _check_include(directory: Path, file: GeneratedFile, subdirectory: Path) -> RequirementCheck:
    file_names = {"file": str(subdirectory / file.name), "main": file.included_by}
    description = make_message("{main} includes {file}", **file_names)
    optional_flags = AsteriskConfigFile(directory, file.included_by).includes.get(file.name, [])
    if not optional_flags:
        return RequirementCheck(
            what=description,
            fix=make_message("End {main} with the line: #tryinclude {file}", **file_names),
        )
    if len(optional_flags) > 1:
        return RequirementCheck(
            what=description, fix=make_message("Include {file} only once.", file=file.name)
        )
    return _make_check(
        description,
        optional_flags[0],
        make_message("Write #tryinclude: with #include, a missing file stops the module."),
    )


def _check_config_files(directory: Path) -> Iterator[RequirementCheck]:
    cdr_sections = AsteriskConfigFile(directory, "cdr.conf").sections
    for section, names in CDR_SETTINGS.items():
        values = {"enable": "yes"} | cdr_sections.get(section, {})
        missing_lines = tuple(
            f"{name}=yes" for name in names if values.get(name) not in _TRUE_VALUES
        )
        yield _make_check(
            make_message("cdr.conf [{section}] keeps whole records", section=section),
            not missing_lines,
            make_message(
                "In cdr.conf under [{section}], set {lines}", section=section, lines=missing_lines
            ),
        )
    pjsip_sections = AsteriskConfigFile(directory, "pjsip.conf").sections.values()
    yield _make_check(
        make_message("pjsip.conf has a transport"),
        any(options.get("type") == "transport" for options in pjsip_sections),
        make_message("Add a section with type=transport, protocol=udp and bind=0.0.0.0:5060."),
    )


def _check_running_settings(
    ami: AmiClient, cdr_changed_at: float | None, cdr_directory: Path | None
) -> Iterator[RequirementCheck]:
    """Omit the checks whose precondition has already been reported as failed.

    Those are the AMI `command` right and, if `cdr_changed_at` is None, the text of `[csv]`.
    """
    if ami.run_command("core show version") is None:
        return
    yield RequirementCheck(
        what=make_message("The running Asterisk has a SIP transport"),
        fix=runtime_checks.check_transport(ami),
    )
    yield RequirementCheck(
        what=make_message("The running Asterisk records every call"),
        fix=runtime_checks.check_cdr_engine(ami),
    )
    if cdr_changed_at is None:
        return
    yield RequirementCheck(
        what=make_message("The running Asterisk writes every column, in UTC"),
        fix=runtime_checks.check_csv_format(ami, cdr_changed_at, cdr_directory),
    )


def _check_over_ami(ami: AmiClient, directory: Path) -> Iterator[RequirementCheck]:
    (allowed_actions,) = ami.execute_actions([{"Action": "ListCommands"}])
    has_required_actions = all(action in allowed_actions for action in _REQUIRED_AMI_ACTIONS)
    missing = (
        find_missing_modules(ami, (*REQUIRED_MODULES, "cdr_csv.so")) if has_required_actions else ()
    )
    if has_required_actions and "Command" in allowed_actions:
        missing = runtime_checks.find_stopped_modules(ami, (*REQUIRED_MODULES, "cdr_csv.so"))
    yield _make_check(
        make_message("The AMI user has the rights it needs"),
        has_required_actions
        and "Command" in allowed_actions
        and ("QueuePause" in allowed_actions or "app_queue.so" in missing),
        make_message(
            "In manager.conf under [{user}], set write={rights}", user=ami.user, rights=AMI_RIGHTS
        ),
    )
    if not has_required_actions:
        return
    yield _make_check(
        make_message("The modules are loaded"), not missing, describe_missing_modules(missing)
    )
    endpoints = _ENDPOINT_CODECS_PATTERN.findall(PJSIP_FILE.read(directory))
    codec_usages = ((name, codecs.split(",")) for name, codecs in endpoints)
    yield RequirementCheck(
        what=make_message("Asterisk can transcode every codec in use"),
        fix=describe_missing_codecs(find_missing_codecs(ami), codec_usages),
    )
    if "Command" in allowed_actions:
        user_settings = ami.run_command(f"manager show user {ami.user}") or ""
        yield _make_check(
            make_message("The AMI user receives security events"),
            bool(re.search(r"read perm: .*\b(security|all)\b", user_settings)),
            make_message("In manager.conf under [{user}], set read=security", user=ami.user),
        )
        problems = find_transport_problems(ami, parse_transport_usages(PJSIP_FILE.read(directory)))
        for fix in list(problems) or (None,):
            yield RequirementCheck(what=make_message("Every trunk has its transport"), fix=fix)
    for file in GENERATED_FILES:
        text = file.read(directory)
        if text and not missing:
            yield _make_check(
                make_message("Asterisk is running {file}", file=file.name),
                read_running_version(ami, file) == file.render(file.parse_blocks(text)).version,
                make_message(
                    "Start the follower. If it is running, look in Asterisk's log for a file it "
                    "cannot read, a bad line, or a name that your own files also use."
                ),
            )
