"""The baseline for an edit: a FastAPI route that commits one row. Argument: a database URL."""

import socket
import sys
from typing import Any

import uvicorn
from fastapi import FastAPI
from psycopg.types.json import Json
from psycopg_pool import ConnectionPool


def main(url: str) -> None:
    app, pool = FastAPI(), ConnectionPool(url, kwargs={"autocommit": True}, open=True)
    with pool.connection() as connection:
        connection.execute("CREATE TABLE edits (id bigserial PRIMARY KEY, fields json)")

    @app.patch("/edit")
    def insert_edit(fields: dict[str, Any]) -> dict[str, Any]:
        with pool.connection() as connection:
            connection.execute("INSERT INTO edits (fields) VALUES (%s)", [Json(fields)])
        return fields

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


if __name__ == "__main__":
    main(sys.argv[1])
