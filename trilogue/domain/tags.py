"""The tags that wrap session messages, and keeping anyone's text from passing for one."""

import re

MESSAGE_TAG = "session-message"
INBOX_TAG = "session-inbox"


def escape_tags(text: str, *others: str) -> str:
    """Turn the `<` that opens or closes one of our tags, or of `others`, into `&lt;`."""
    names = "|".join((MESSAGE_TAG, INBOX_TAG, *others))
    return re.sub(rf"<(?=\s*+/?\s*+(?:{names})\b)", "&lt;", text, flags=re.IGNORECASE)
