"""Query models and parameter types that the CDR import routes and pages share."""

from typing import Annotated

from fastapi import Path
from pydantic import Field

from domain.frozen_model import FrozenModel
from domain.model.values import SingleLineText, TimeZone
from migrations.cdr.options import DateOrder, FormatName
from projections.calls.import_models import (
    PbxName,
)

ImportIdPath = Annotated[int, Path(ge=1, lt=2**31)]


class CdrUploadQuery(FrozenModel):
    """The import options of an uploaded CDR file."""

    pbx: PbxName
    name: SingleLineText = Field("upload", description="What to call the file in the report.")
    time_zone: TimeZone | None = None
    format: FormatName | None = None
    encoding: SingleLineText | None = None
    date_order: DateOrder | None = None
    mapping: str = Field("", description="A column mapping, in JSON or YAML.")
    dry_run: bool = False
