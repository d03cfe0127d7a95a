"""Which of a reply's files leave together."""

from collections.abc import Callable, Sequence

from trilogue.domain.files import Album, Attachment


def in_albums(attachments: Sequence[Attachment], fits: Callable[[Album], bool]) -> list[Album]:
    """Keep their order. A file joins the album before it, if that still `fits` with it."""
    albums: list[Album] = []
    for file in attachments:
        if albums and fits((*albums[-1], file)):
            albums[-1] += (file,)
        else:
            albums.append((file,))
    return albums
