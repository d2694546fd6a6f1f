"""Fill a template. Pictures and plots go inside the page, so it is one file that needs no network."""

import base64
import io
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from resight.data.images import Picture, decode
from resight.errors import ResightError
from resight.formats.atomic import write_text

THUMBNAIL = (128, 256)


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def thumbnail(picture: Picture) -> str | None:
    """None where the picture cannot be read, as when an embeddings file has travelled without them."""
    try:
        image = decode(picture)
    except ResightError:
        return None
    image.thumbnail(THUMBNAIL)
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=90, comment=b"")
    return data_uri("image/jpeg", encoded.getvalue())


def render_page(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("resight.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {
        "thumbnail": thumbnail,
        "percent": lambda fraction: f"{100 * fraction:.1f}",
        "count": "{:,}".format,
        "filename": lambda name: Path(name).name,
    }
    return environment.get_template(template).render(**values)


def write_page(path: Path, template: str, **values: Any) -> None:
    write_text(path, render_page(template, **values))
