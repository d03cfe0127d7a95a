"""The one way in, for polls, sockets and webhooks alike."""

import attrs

from trilogue.domain.endpoints import USUAL_MODE, Mode, Routed
from trilogue.domain.messages import Page
from trilogue.domain.senders import page_order
from trilogue.storage.store import Store
from trilogue.storage.writes import inbox

_CHUNK = 200  # Rows in one write, so that a huge page does not hold up the event loop.


async def store_page(
    store: Store,
    account: str,
    page: Page,
    observed: str | None,
    mode: Mode = USUAL_MODE,
    watch: inbox.Watch | None = None,
) -> list[Routed]:
    """Return once the page is on disk. Its cursor goes last."""
    if len(page.messages) > 1:
        page = attrs.evolve(page, messages=sorted(page.messages, key=page_order))
    results = []
    while len(page.messages) > _CHUNK or len(page.reports) > _CHUNK:
        messages, reports = page.messages, page.reports
        chunk = Page(messages[:_CHUNK], None, page.stream, (), reports[:_CHUNK], page.moves)
        results += await store.write(inbox.store_page, account, chunk, observed, mode, watch)
        page = attrs.evolve(page, messages=messages[_CHUNK:], reports=reports[_CHUNK:], moves=())
    return results + await store.write(inbox.store_page, account, page, observed, mode, watch)
