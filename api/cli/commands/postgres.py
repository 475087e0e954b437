"""The `postgres` commands, which maintain the embedded PostgreSQL."""

from typer import Typer

from api.cli import shell
from api.settings import read_settings
from domain.errors import ConflictError
from domain.messages import make_message
from store.embedded_postgres import CLUSTER_DIRECTORY, open_cluster
from store.executables import find_latest_postgres_version
from store.keys import make_uninitialized_error
from store.postgres_upgrade import upgrade_cluster

app = Typer(name="postgres", help="Upgrade the embedded PostgreSQL.", no_args_is_help=True)


@app.command("upgrade")
def run_upgrade() -> None:
    """Copy the database to the latest installed major version. Stop the servers first."""
    settings = read_settings()
    if settings.database_url:
        raise ConflictError(
            make_message("SWITCHBOOK_DATABASE_URL is set, so the embedded PostgreSQL is not used.")
        )
    directory = settings.data / CLUSTER_DIRECTORY
    if not directory.exists():
        raise make_uninitialized_error()
    with open_cluster(directory) as cluster:
        old_version, new_version = cluster.read_version(), find_latest_postgres_version()
        if old_version is None:
            raise make_uninitialized_error()
        if new_version <= old_version:
            message = make_message(
                "The database uses PostgreSQL {version}, and no later version is installed.",
                version=old_version,
            )
        else:
            message = make_message(
                "Upgraded from PostgreSQL {old_version} to {new_version}. Start the server. "
                "The old files are in {path}; delete them once it works.",
                old_version=old_version,
                new_version=new_version,
                path=str(upgrade_cluster(cluster, new_version)),
            )
    shell.print_message(message)
