"""Pictures to search with. The page shows them as the server decodes them, so both agree on a box."""

from typing import Any

from fastapi import APIRouter, Response, UploadFile
from PIL import Image

from resight.data.marking import to_jpeg
from resight.progress import log
from resight.video.detector import NoDetector
from resight.web.schemas import PeopleInUpload, Upload, UploadedPerson, gives
from resight.web.served import CurrentServer, Served
from resight.web.uploads import decode_upload

router = APIRouter(prefix="/pictures")


def _describe(served: Served, picture: str, image: Image.Image) -> dict[str, Any]:
    size = {"width": image.width, "height": image.height}
    return {"picture": picture, **size, "whole_frame": served.finder.is_scene(image)}


@router.post("", response_model=Upload)
def upload(served: CurrentServer, file: UploadFile) -> Any:
    """Hold a picture in the server's memory."""
    with served.decoding:
        content = file.file.read()
        image = decode_upload(content, file.filename or "The file")
        return _describe(served, served.uploads.add(content), image)


@router.get("/{picture}", response_class=Response, responses=gives("image/jpeg"))
def show(served: CurrentServer, picture: str, box: str | None = None) -> Response:
    """The upright picture, or the part of it in the box 'X,Y,W,H'."""
    with served.decoding:
        image = served.uploaded_person(UploadedPerson(picture=picture, box=box))
    return Response(to_jpeg(image), media_type="image/jpeg")


@router.get("/{picture}/people", response_model=PeopleInUpload)
def people(served: CurrentServer, picture: str) -> Any:
    """The people whom the detector finds in a whole frame."""
    with served.decoding:
        image = served.uploads.open(picture)
        described: dict[str, Any] = _describe(served, picture, image) | {"people": []}
        if not described["whole_frame"]:
            return described | {"note": "This picture is taken to show one person."}
        try:
            return described | {
                "people": [person.box for person in served.finder.people(image)],
                "note": None,
            }
        except NoDetector as error:
            log.warning("The page cannot find people in a frame. %s", error.__cause__ or error)
            return described | {"note": "The server has no detector to find the people in a frame."}
