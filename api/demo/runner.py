"""Runs the demo's PostgreSQL, Asterisk and HTTP server."""

from contextlib import ExitStack

from pydantic import SecretStr
from typer import echo

from api import server
from api.container import open_container
from api.demo.call_generator import seed_demo_calls
from api.demo.isolation import build_demo_settings, open_demo_directory
from api.demo.seeding import ADMIN_USERNAME, seed_demo_store
from api.logging_config import configure_logging
from api.settings import EnvironmentSettings, read_settings
from projections.asterisk.embedded import EmbeddedAsterisk, run_embedded_asterisk
from store.executables import find_program


def run_demo(host: str, port: int) -> None:
    """Seed the demo store if needed, print its credentials, and serve until interrupted."""
    settings = build_demo_settings(read_settings())
    with ExitStack() as stack:
        listener = stack.enter_context(server.create_listener(host, port))
        stack.enter_context(open_demo_directory(settings.data))
        pbx_status = f"no PBX is connected. Its files are written to {settings.asterisk_dir}"
        if find_program("asterisk"):
            asterisk = stack.enter_context(run_embedded_asterisk(settings.data / "asterisk"))
            settings = add_asterisk_settings(asterisk, settings)
            pbx_status = f"SIP at 127.0.0.1:{asterisk.sip_port}"
        container = stack.enter_context(open_container(settings, initialize=True))
        configure_logging(container)
        password = seed_demo_store(container)
        seed_demo_calls(container)
        assistant_status = (
            settings.ai_models[0] if settings.gemini_api_key else "off; set GEMINI_API_KEY"
        )
        echo(
            f"Switchbook is at {server.get_listener_url(listener)}\n"
            f"  username: {ADMIN_USERNAME}\n"
            f"  password: {password}\n"
            f"  Asterisk: {pbx_status}\n"
            f"  assistant: {assistant_status}\n"
            f"  data: {settings.data.resolve()}\n"
            "Ctrl-C stops it."
        )
        server.run_server(container, listener)


def add_asterisk_settings(
    asterisk: EmbeddedAsterisk, settings: EnvironmentSettings
) -> EnvironmentSettings:
    """Return a copy of `settings` that points to `asterisk`."""
    return settings.model_copy(
        update={
            "asterisk_dir": asterisk.config_dir,
            "ami_url": SecretStr(asterisk.ami_url),
            "cdr_dir": asterisk.cdr_dir,
            "recordings_dir": asterisk.recordings_dir,
        }
    )
