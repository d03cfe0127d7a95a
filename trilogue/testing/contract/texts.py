"""Text arrives whole, and as text."""

import itertools

from .trial import Trial, check

_SCRIPTS = [
    "The quick brown fox jumps over the lazy dog. ",
    "\u6211\u4eec\u4e5d\u70b9\u5f00\u95e8" * 50,  # Three bytes each, and nowhere to break.
    "\U0001f469\u200d\U0001f373\U0001f35e" * 50,  # Two UTF-16 units each.
    "\u0645\u0631\u062d\u0628\u0627 \u0928\u092e\u0938\u094d\u0924\u0947 ",
    '"a" & b < c > d \\ ',  # These grow when they are escaped.
]
_MARKUP = (
    "--help *a* _b_ `c` ~d~ [e](https://example.org) <b>f</b> &amp; <!channel> <@U1> @room"
    " ${HOME} $(id) %s {0} 'g' \"h\" \\n\n# i\n> j"
)


class Texts:
    @check
    async def test_long_text_arrives_whole_in_any_script(self, trial: Trial) -> None:
        await trial.converse("Hello")
        length = (trial.adapter.longest_text or 4096) + 100
        for number, script in enumerate(_SCRIPTS):
            text = _filled(script, length)
            earlier = len(trial.adapter.received())
            if number % 2:  # An agent's text may be Markdown, and takes another path.
                trial.answers[f"Tell me {number}"] = text
                await trial.say(f"Tell me {number}")
                reply = await trial.settled(text)
            else:
                reply = await trial.send(text)
            assert (reply.state, reply.reason) == ("sent", None), f"With {script[:12]!r}"
            parts = trial.adapter.received()[earlier:]
            is_whole = "".join("".join(parts).split()) == "".join(text.split())
            assert is_whole, f"Text in {script[:12]!r} was lost or changed"
            assert len(parts) == reply.parts
            assert len(parts) > 1 or not trial.adapter.longest_text, "The limit was not enforced"

    @check
    async def test_text_stays_text(self, trial: Trial) -> None:
        trial.answers[_MARKUP] = None
        await trial.say(_MARKUP)
        await trial.until("the message", lambda: trial.texts)
        assert trial.texts == [_MARKUP]
        assert (await trial.send(_MARKUP)).state == "sent"
        assert trial.adapter.received() == [_MARKUP]


def _filled(script: str, length: int) -> str:
    """Numbered, so that parts cannot be swapped or repeated unseen."""
    pieces = (f"{script}{number}" for number in itertools.count())
    return "".join(itertools.islice(itertools.chain.from_iterable(pieces), length)) + "."
