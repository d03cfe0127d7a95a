"""The agent that the scenarios here test. It is a few rules, and no model."""

import re

from trilogue import Turn

ANSWERS = {
    "open": "We are open from nine to six, Monday to Saturday.",
    "deliver": "We deliver within three days, and for free from 30 euros.",
}


async def answer(turn: Turn) -> str | None:
    text = turn.text.lower()
    if not turn.owes_reply:
        return None
    if "refund" in text:
        await turn.handoff("Wants a refund.", notice="A colleague will take it from here.")
        return None
    if "my order" in text:
        for message in reversed(await turn.history(search="order")):
            if number := re.search(r"order (\d+)", message.text, re.IGNORECASE):
                return f"You can follow order {number[1]} with the link in your receipt."
        return "What is the order's number?"
    known = [reply for word, reply in ANSWERS.items() if word in text]
    return " ".join(known) or "I can help with opening hours, delivery and orders."
