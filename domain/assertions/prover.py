"""Finds a call that contradicts a route assertion."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from domain.assertions.call_sampler import CallSampler
from domain.assertions.claims import is_call_exempt, is_expectation_met
from domain.assertions.proof_scope import ProofScope
from domain.effects import ExampleCall
from domain.effects.call_classes import SampleCall
from domain.messages import Message, make_message
from domain.model.configuration import Configuration
from domain.model.kinds import Phone, RouteAssertion
from domain.numbering.number_maps import PatternComplexityError
from domain.routing.resolver import Caller, Route, explain_route, route


@dataclass(frozen=True)
class ProofFailure:
    """Why an assertion is not proved. `counterexample` is None if it could not be decided."""

    text: Message
    counterexample: ExampleCall | None


class AssertionProver:
    """Proves assertions on `configuration` from `now` on, for all calls or for those in `scope`."""

    def __init__(
        self, configuration: Configuration, now: datetime, scope: ProofScope | None = None
    ) -> None:
        self._configuration = configuration
        self._sampler = CallSampler(configuration, now, scope)
        self._routes: dict[object, Route] = {}

    def find_failure(self, assertion: RouteAssertion) -> ProofFailure | None:
        """Return None if `assertion` holds."""
        configuration = self._configuration
        try:
            for call in self._sampler.iter_calls(assertion):
                caller = configuration.objects[call.caller]
                assert isinstance(caller, Caller)
                call_route = self._route_call(caller, call)
                if not (
                    is_expectation_met(configuration, assertion, call_route)
                    or is_call_exempt(configuration, assertion, caller, call.dialled, call_route)
                ):
                    return self._describe_counterexample(caller, call)
        except PatternComplexityError:
            text = make_message("The number patterns overlap in too many ways to prove it.")
            return ProofFailure(text, None)
        return None

    def _route_call(self, caller: Caller, call: SampleCall) -> Route:
        """Return the route of `call`, or of an equivalent call, whose reasons can differ."""
        key = self._sampler.get_caller_key(caller), *call[1:]
        if key not in self._routes:
            self._routes[key] = route(self._configuration, caller, *call[1:])
        return self._routes[key]

    def _describe_counterexample(self, caller: Caller, call: SampleCall) -> ProofFailure:
        call_route = route(self._configuration, caller, *call[1:])
        at = call.at.astimezone(ZoneInfo(self._configuration.settings.time_zone))
        origin = caller.display_name
        if call.caller_number:
            origin = make_message("{number} by {trunk}", number=call.caller_number, trunk=origin)
        text = make_message(
            "Counterexample: a call from {caller} to {number} at {time}.",
            caller=origin,
            number=call.dialled or make_message("no number"),
            time=f"{at:%Y-%m-%d %H:%M}",
        )
        for step in explain_route(self._configuration, call_route):
            text = make_message("{cause} {why}", cause=text, why=step)
        example = ExampleCall(
            caller=caller.number if isinstance(caller, Phone) else str(caller.id),
            dialled=call.dialled,
            at=at,
            caller_number=call.caller_number,
        )
        return ProofFailure(text, example)
