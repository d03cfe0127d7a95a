"""What a WhatsApp message says, whatever its type."""

from trilogue.domain.messages import Format, Media
from trilogue.transports.loose import Loose

_FILES: dict[str, Format] = {
    **dict.fromkeys(("image", "sticker"), "image"),
    **dict.fromkeys(("document", "audio", "video"), "file"),
}


def content_of(message: Loose) -> tuple[str, Format, Media | None]:
    kind = message["type"].text or "text"
    part = message[kind]
    if kind == "edit":  # Any file is with the original.
        new = part["message"]
        return (
            new["text"]["body"].text or new[new["type"].text]["caption"].text,
            "unsupported",
            Media(kind),
        )
    if kind in _FILES:
        mime = part["mime_type"].text.partition(";")[0]
        media = Media(
            "voice" if part["voice"] else kind, part["filename"].text, part["id"].id, mime
        )
        return part["caption"].text, _FILES[kind], media
    if text := _readable(kind, part):
        return text, "text", None
    # Of a type that the Cloud API cannot carry, such as a poll, Meta may give the name.
    original = part["type"].text if kind == "unsupported" else ""
    return "", "unsupported", Media((original or kind)[:64])


def _readable(kind: str, part: Loose) -> str:
    match kind:
        case "text":
            return part["body"].text
        case "button":
            return part["text"].text
        case "interactive":
            return _choice(part)
        case "location":
            place = _joined(part["name"].text, part["address"].text, _coordinates(part))
            return place and f"Location: {place}"
        case "contacts":
            return "\n".join(f"Contact: {_contact(card)}" for card in part.elements)
        case "order":
            items = [f"Order: {_item(item)}" for item in part["product_items"].elements]
            return _joined(*items, part["text"].text, by="\n")
    return ""


def _choice(part: Loose) -> str:
    """The button or list row that was tapped, or the form that was filled in."""
    if form := part["nfm_reply"]["response_json"].text:
        return f"Form: {form}"
    choice = part["button_reply"] or part["list_reply"]
    return _joined(choice["title"].text, choice["description"].text, by=": ")


def _coordinates(place: Loose) -> str:
    return _joined(_figure(place["latitude"]), _figure(place["longitude"]))


def _contact(card: Loose) -> str:
    phones = [phone["phone"].text for phone in card["phones"].elements]
    emails = [email["email"].text for email in card["emails"].elements]
    return _joined(card["name"]["formatted_name"].text, *phones, *emails)


def _item(item: Loose) -> str:
    goods = _joined(_figure(item["quantity"]), item["product_retailer_id"].id, by=" x ")
    price = _joined(_figure(item["item_price"]), item["currency"].text, by=" ")
    return _joined(goods, price, by=" at ")


def _figure(value: Loose) -> str:
    return value.text if value.number is None else str(value.number)


def _joined(*parts: str, by: str = ", ") -> str:
    return by.join(filter(None, parts))
