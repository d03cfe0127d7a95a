"""Texts of a given length."""

NEEDLE = "退款"
"""It is in none of the texts below, so a search for it has to read them all."""

_CHINESE = "请问这款绿茶还有货吗。我想订两盒送到杭州。"
_MARKDOWN = """## Your order

It has **two teas**, a _gift box_ and `code 7`. See [the terms](https://shop.example/terms).

- Sencha, ~~12~~ 10
- Longjing, 14

```
total = 24
```

"""


def chinese(length: int) -> str:
    return _filled(_CHINESE, length)


def markdown(length: int) -> str:
    return _filled(_MARKDOWN, length)


def _filled(text: str, length: int) -> str:
    return (text * (length // len(text) + 1))[:length]
