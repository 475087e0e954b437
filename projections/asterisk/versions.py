"""Decides whether an Asterisk is recent enough, from what it reports over AMI."""

import re

from domain.errors import UnavailableError
from domain.messages import make_message

MIN_ASTERISK_VERSION = 20
_AMI_VERSION_OFFSET = 11
"""Since Asterisk 14, each major version has raised AMI's by one: Asterisk 20 has AMI 9."""
_RELEASE_PATTERN = re.compile(r"(?:certified[/-]|GIT-)?(\d+)\b")
_BANNER_PATTERN = re.compile(r"Asterisk Call Manager/(\d+)\.")


class UnsupportedVersionError(UnavailableError):
    """Asterisk is older than `MIN_ASTERISK_VERSION`."""


def require_supported_version(release: str, banner: str) -> None:
    """Check `release`, such as `22.10.1~dfsg`, and the AMI version in `banner`.

    The banner decides for a development build, or if the AMI user may not read the release.

    Raises:
        UnsupportedVersionError: either is older than `MIN_ASTERISK_VERSION`.
    """
    release_match = _RELEASE_PATTERN.match(release)
    banner_match = _BANNER_PATTERN.match(banner)
    if release_match and int(release_match[1]) < MIN_ASTERISK_VERSION:
        version = release
    elif banner_match and int(banner_match[1]) + _AMI_VERSION_OFFSET < MIN_ASTERISK_VERSION:
        version = f"AMI {banner.partition('/')[2]}"
    else:
        return
    raise UnsupportedVersionError(
        make_message(
            "This version of Asterisk is not supported: {version}. Install {minimum} or later.",
            version=version,
            minimum=str(MIN_ASTERISK_VERSION),
        )
    )
