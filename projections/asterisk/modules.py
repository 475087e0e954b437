"""Checks and loads the Asterisk modules and codecs that the generated files need."""

import re
from collections.abc import Iterable, Sequence, Set

from domain.errors import UnavailableError
from domain.messages import Message, format_truncated_list, make_message
from projections.asterisk.ami import AmiClient, is_success

_ESSENTIAL_MODULES = """
    res_sorcery_config res_sorcery_memory res_sorcery_astdb res_pjproject res_rtp_asterisk
    res_pjsip res_pjsip_session res_pjsip_pubsub res_pjsip_authenticator_digest
    res_pjsip_endpoint_identifier_ip res_pjsip_endpoint_identifier_user res_pjsip_registrar
    res_pjsip_sdp_rtp chan_pjsip pbx_config bridge_simple app_dial app_exec app_queue app_stack
    func_channel func_cut func_db func_evalexten func_global func_groupcount func_logic func_math
    func_sorcery func_strings func_devstate func_pjsip_aor func_pjsip_contact app_directed_pickup
    func_hangupcause
"""
_FEATURE_MODULES = """
    res_pjsip_outbound_authenticator_digest res_pjsip_outbound_registration res_pjsip_caller_id
    res_pjsip_header_funcs
    res_pjsip_nat res_pjsip_refer res_pjsip_dtmf_info codec_ulaw codec_alaw codec_g722 codec_gsm
    codec_resample format_wav format_gsm app_mixmonitor app_playback app_read func_callerid
    func_cdr func_lock res_format_attr_h264 app_originate app_softhangup
"""
REQUIRED_MODULES = tuple(f"{name}.so" for name in (_ESSENTIAL_MODULES + _FEATURE_MODULES).split())


def find_missing_modules(
    ami: AmiClient, modules: tuple[str, ...] = REQUIRED_MODULES
) -> tuple[str, ...]:
    """Return those of `modules` that are not loaded."""
    responses = ami.send_actions(
        [{"Action": "ModuleCheck", "Module": module} for module in modules]
    )
    return tuple(
        module
        for module, response in zip(modules, responses, strict=True)
        if not is_success(response)
    )


def load_modules(ami: AmiClient, modules: tuple[str, ...]) -> tuple[str, ...]:
    """Load `modules`, and return those that failed to load.

    Raises:
        UnavailableError: a module failed without which calls would be misrouted.
    """
    ami.send_actions(
        [{"Action": "ModuleLoad", "LoadType": "load", "Module": name} for name in modules]
    )
    missing = find_missing_modules(ami, modules)
    if essential_modules := tuple(
        module for module in missing if module.removesuffix(".so") in _ESSENTIAL_MODULES.split()
    ):
        raise UnavailableError(describe_missing_modules(essential_modules))
    return missing


def describe_missing_modules(modules: tuple[str, ...]) -> Message:
    return make_message("Load these in modules.conf: {modules}", modules=modules)


_CODEC_MODULES = {
    "ulaw": ("codec_ulaw.so",),
    "alaw": ("codec_alaw.so",),
    "g722": ("codec_g722.so",),
    "gsm": ("codec_gsm.so",),
    "opus": ("codec_opus.so", "codec_opus_open_source.so"),
    "g729": ("codec_g729.so", "codec_g729a.so"),
}
"""Video is only passed through, so it needs no translator."""
_TRANSLATION_PATH_PATTERN = re.compile(r" To (\w+):\d+ *: \(")


def find_missing_codecs(ami: AmiClient) -> set[str]:
    """Read the translation table or, without the AMI `command` right, the loaded modules."""
    output = ami.run_command("core show translation paths slin 8000")
    if output is not None:
        return _CODEC_MODULES.keys() - set(_TRANSLATION_PATH_PATTERN.findall(output))
    return {
        codec
        for codec, names in _CODEC_MODULES.items()
        if find_missing_modules(ami, names) == names
    }


def describe_missing_codecs(
    missing_codecs: Set[str], codec_usages: Iterable[tuple[str, Sequence[str]]]
) -> Message | None:
    """Return None unless one of `codec_usages`, each a name and its codecs, has a missing codec."""
    affected = [
        (name, codecs) for name, codecs in codec_usages if not missing_codecs.isdisjoint(codecs)
    ]
    if not affected:
        return None
    return make_message(
        "Asterisk cannot transcode {codecs}, so calls that use it drop when answered: {names}. "
        "Load the codec's module, or remove the codec from the group or trunk.",
        codecs=tuple(
            sorted({codec for _, codecs in affected for codec in codecs if codec in missing_codecs})
        ),
        names=format_truncated_list(sorted(name for name, _ in affected)),
    )
