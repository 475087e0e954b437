"""Evaluates routes in a real Asterisk's dialplan and compares them with `route`."""

from contextlib import closing, contextmanager
from itertools import count

from domain.model.kinds import Agent, Device, Partner, Queue, Trunk
from domain.numbering.outbound import format_for_trunk
from domain.routing.caller_id import get_caller_id
from domain.routing.paths import list_enabled_trunks
from domain.routing.resolver import route
from projections.asterisk.ami import AmiClient
from projections.asterisk.desired_state import DesiredState
from projections.asterisk.dialplan_logic import get_context_name
from projections.asterisk.observed_state import ObservedState
from projections.asterisk.synchronizer import PbxSynchronizer
from tests.support.servers import wait_until

_PROBE_DIALPLAN = """
[probe]
exten => one,1,Set(TESTTIME=${ARG5})
 same => n,Gosub(ROUTE_CONTEXT,s,1(${ARG2},${ARG3},${ARG4},${ARG6}))
 same => n,Set(SB_PUBLIC_NUMBER=)
 same => n,GosubIf($["${SB_PATH:0:9}" = "emergency"]?caller_id,1(${ARG3}))
 same => n,Set(DB(probe/${ARG1})=0${SB_RECORD} ${SB_PUBLIC_NUMBER} ${SB_PATH})
 same => n,Return()
exten => caller_id,1,Gosub(ROUTE_CONTEXT,find_caller_id,1(${ARG1},${CUT(SB_PATH,/,2)}))
 same => n,Return()
exten => s,1,Set(CDR_PROP(disable)=1)
""".replace("ROUTE_CONTEXT", get_context_name("route"))


@contextmanager
def open_prober(asterisk):
    extensions_path = asterisk.config_dir / "extensions.conf"
    original = extensions_path.read_text()
    extensions_path.write_text(original + "#tryinclude probes.conf\n")
    try:
        with closing(AmiClient(asterisk.ami_url, 60)) as ami:
            ami.open()
            yield DialplanProber(asterisk, ami)
    finally:
        extensions_path.write_text(original)


class DialplanProber:
    """Loads in-memory configurations into Asterisk, without a store."""

    def __init__(self, asterisk, ami):
        self.asterisk, self.ami = asterisk, ami
        self.desired_state, self._change_numbers, self._synchronizer = (
            DesiredState(str),
            count(1),
            None,
        )

    def load_configuration(self, configuration, changed_ids=None):
        phones = [*configuration.all(Device), *configuration.all(Agent)]
        with_credentials = configuration.with_entities(
            phone.model_copy(update={"credential": phone.id}) for phone in phones
        )
        self.desired_state.apply_configuration(
            with_credentials, next(self._change_numbers), changed_ids
        )
        if not self._synchronizer:
            arguments = self.ami, self.asterisk.config_dir, self.desired_state
            self._synchronizer = PbxSynchronizer(*arguments, ObservedState(*arguments, None))
        self._synchronizer.apply_desired_state()

    def run_probes(self, probes):
        """Return (is_recorded, stops) for each (caller, dialled, timestamp[, caller number])."""
        steps = "".join(
            f" same => n,Gosub(one,1({index},{caller.kind},{_get_endpoint_name(caller)},{dialled},"
            f"{timestamp.timestamp():.0f},{''.join(caller_number)}))\n"
            for index, (caller, dialled, timestamp, *caller_number) in enumerate(probes)
        )
        (self.asterisk.config_dir / "probes.conf").write_text(_PROBE_DIALPLAN + steps)
        self.ami.reload_module("pbx_config.so", 60)
        self.ami.send_actions([{"Action": "DBDelTree", "Family": "probe"}])
        self.asterisk.run_command("channel originate Local/s@probe application NoOp")
        wait_until(lambda: self.ami.get_astdb_values([f"probe/{len(probes) - 1}"])[0], 60)
        results = self.ami.get_astdb_tree("probe")
        return [_parse_probe_result(results[str(index)]) for index in range(len(probes))]

    def find_mismatches(self, configuration, probes):
        results = zip(probes, self.run_probes(probes), strict=True)
        comparisons = (
            (probe, actual, compute_expected_route(configuration, *probe))
            for probe, actual in results
        )
        return [
            (probe[0].name, *probe[1:], actual, expected)
            for probe, actual, expected in comparisons
            if actual != expected
        ]


def compute_expected_route(configuration, caller, dialled, timestamp, caller_number=""):
    expected_route = route(configuration, caller, dialled, timestamp, caller_number)
    is_emergency = dialled in configuration.settings.emergency_numbers
    stops = []
    for index, stop in enumerate(expected_route.path):
        if isinstance(stop, Queue):
            stops.append(("queue", stop.id.hex))
        elif isinstance(stop, Agent | Device):
            stops += [("phone", stop.sip_username)] if stop.enabled else []
        elif isinstance(stop, Partner):
            stops += [
                (
                    "fallback" if trunk_index else "external",
                    trunk.id.hex,
                    format_for_trunk(configuration, trunk, stop.number),
                )
                for trunk_index, trunk in enumerate(
                    list_enabled_trunks(configuration, stop.trunk_ids)
                )
            ]
        elif is_emergency:
            caller_id = [] if index else [get_caller_id(configuration, caller, stop.trunk)]
            stops.append(("emergency", stop.trunk.id.hex, stop.number, *caller_id))
        else:
            stops.append(("fallback" if index else "external", stop.trunk.id.hex, stop.number))
    return expected_route.recorded, stops


def _get_endpoint_name(caller):
    return f"switchbook-trunk-{caller.id.hex}" if isinstance(caller, Trunk) else caller.sip_username


def _parse_probe_result(result_text):
    recorded, _, remainder = result_text.partition(" ")
    caller_id, _, path = remainder.partition(" ")
    stops = []
    for stop_type, target, _, *arguments in (stop.split("/") for stop in path.split("&") if stop):
        if stop_type == "emergency" and not stops:
            stops.append((stop_type, target[-32:], arguments[1], caller_id))
        elif stop_type in ("external", "fallback", "emergency"):
            stops.append((stop_type, target[-32:], arguments[1]))
        else:
            stops.append((stop_type, target.split("-")[1] if stop_type == "queue" else target))
    return bool(int(recorded)), stops
