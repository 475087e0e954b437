"""Heuristics for passwords that the secret store does not hold: new ones and other users'."""

import re

from store.secret_search import REDACTED, SecretSearch

_PASSWORD_KEYWORD_PATTERN = re.compile(
    r"passw|passphrase|secret\b|\bpwd?\b|비밀번호|비번|패스워드|암호", re.IGNORECASE
)
_CANDIDATE_PATTERN = re.compile(r"[!#-&(-~]{6,}")
_PLAIN_WORD_PATTERN = re.compile(r"[(\[/]?(?:[A-Za-z][a-z_-]*|\d+[-:][-:\dT]+)[)\].,:;?!]*")
_QUOTED_PATTERN = r"""(?:"[^"]*"|'[^']*')"""
_PASSWORD_LABEL_PATTERN = (
    r"(?:password|\bpwd?)(?: to | is | ?[=:] ?)|(?:비밀번호|비번|패스워드|암호)[는은:] ?"
)
_PASSWORD_VALUE_PATTERN = re.compile(
    rf"({_PASSWORD_LABEL_PATTERN})(?:{_QUOTED_PATTERN}|[!-~]+)"
    rf"|(\b(?:password|pwd?|to|is)[ =:]{{1,3}})(?:{_QUOTED_PATTERN}|[!-~]+$)"
    r"|[!-~]+(?= ?으?로(?: |$))",
    re.IGNORECASE,
)


def redact_likely_passwords(text: str) -> str:
    """If `text` mentions passwords, redact each token whose position or format suggests one."""
    if not _PASSWORD_KEYWORD_PATTERN.search(text):
        return text
    text = _PASSWORD_VALUE_PATTERN.sub(lambda match: (match[1] or match[2] or "") + REDACTED, text)
    return _CANDIDATE_PATTERN.sub(
        lambda candidate: candidate[0] if _PLAIN_WORD_PATTERN.fullmatch(candidate[0]) else REDACTED,
        text,
    )


def find_likely_passwords(text: str) -> SecretSearch:
    """Return a search for what `redact_likely_passwords` removes, for errors that quote it."""
    redacted_text = redact_likely_passwords(text)
    return SecretSearch(
        candidate
        for candidate in _CANDIDATE_PATTERN.findall(text)
        if candidate not in redacted_text
    )
