"""File uploads and downloads as request and response bodies."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from api.http.policy import DraftContext
from application.files.service import Upload
from domain.errors import InvalidInputError
from domain.messages import make_message
from migrations.spreadsheets.writer import MEDIA_TYPES, TableFormat

BINARY_SCHEMA = {"schema": {"type": "string", "format": "binary"}}
FILE_BODY_OPENAPI = {
    "requestBody": {"required": True, "content": {"application/octet-stream": BINARY_SCHEMA}}
}

EncodingQuery = Annotated[
    str | None, Query(max_length=40, description="Such as cp949. Else detected.")
]
SheetQuery = Annotated[str | None, Query(description="Needed if several sheets have a table.")]


async def _read_upload(
    _: DraftContext, request: Request, encoding: EncodingQuery = None, reason: str = ""
) -> Upload:
    """Read the body. The `DraftContext` dependency authorizes the request first."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InvalidInputError(
            make_message("Send the file itself as the body, as curl --data-binary does.")
        )
    return Upload(await request.body(), encoding, reason)


UploadedFile = Annotated[Upload, Depends(_read_upload)]


def build_attachment_headers(filename: str) -> dict[str, str]:
    return {
        "Content-Disposition": f'attachment; filename="{filename}"',
        "Cache-Control": "no-store",
    }


def build_table_response(chunks: Iterator[bytes], name: str, format: TableFormat) -> Response:
    return StreamingResponse(
        chunks, 200, build_attachment_headers(f"{name}.{format}"), MEDIA_TYPES[format]
    )
