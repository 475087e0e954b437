"""The alert conditions that indicate a stolen or guessed SIP password."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from domain.alerts.alert import AlertCode, AlertCondition
from domain.messages import format_truncated_list, make_message
from domain.model.kinds import Agent, Phone, Settings

AUTH_FAILURE_WINDOW = timedelta(minutes=10)
AUTH_FAILURE_THRESHOLD = 10
"""Within `AUTH_FAILURE_WINDOW`, from one address or for one phone."""
UNUSUAL_SOURCE_LIFETIME = timedelta(hours=24)


class AuthFailures(NamedTuple):
    """The recent failures from `address`. `username` is empty unless it is a phone's."""

    username: str
    address: str
    country: str | None
    failure_count: int


def is_country_expected(settings: Settings, country: str) -> bool:
    return country == settings.country or country in settings.expected_countries


def build_auth_failure_condition(failures: Sequence[AuthFailures]) -> AlertCondition:
    """Return one condition for `failures`, of which either all or none have a username.

    A scan of many phones is therefore one alert, which a scan of unknown usernames cannot mask.
    """
    sources: Counter[str] = Counter()
    usernames: Counter[str] = Counter()
    for username, address, country, count in failures:
        sources[f"{address} ({country})" if country else address] += count
        usernames[username] += count
    addresses = format_truncated_list([source for source, _ in sources.most_common()])
    if "" in usernames:
        key = "unknown"
        text = make_message(
            "Repeated SIP attempts from {addresses} have an unknown username, or come from "
            "outside a phone's allowed networks.",
            addresses=addresses,
        )
    else:
        key = "phones"
        text = make_message(
            "Repeated SIP attempts from {addresses} have a wrong password for {usernames}.",
            addresses=addresses,
            usernames=format_truncated_list([name for name, _ in usernames.most_common()]),
        )
    return AlertCondition(code=AlertCode.SIP_AUTH_FAILURES, key=key, kind="sip", id=key, text=text)


def build_unusual_registration_condition(
    phone: Phone, address: str, country: str
) -> AlertCondition:
    text = make_message(
        "The password of {name} ({number}) was used from {address} ({country}). Replace it, or "
        "add the country to the settings' expected countries.",
        name=phone.name,
        number=phone.number,
        address=address,
        country=country,
    )
    return AlertCondition(
        code=AlertCode.UNUSUAL_REGISTRATION,
        key=f"{phone.id} {country}",
        kind=phone.kind,
        id=str(phone.id),
        text=text,
        details={"address": address, "country": country},
    )


def build_outbound_limit_condition(agent: Agent) -> AlertCondition:
    text = make_message(
        "An outside call of {name} ({number}) was refused at the limit of {limit} at once. "
        "If the calls are not theirs, replace the agent's password.",
        name=agent.name,
        number=agent.number,
        limit=agent.max_outside_calls,
    )
    id = str(agent.id)
    return AlertCondition(code=AlertCode.OUTBOUND_LIMIT, key=id, kind=agent.kind, id=id, text=text)
