"""Seeded mutation of JSON, bytes and text. docs/limits.md tells how to run more cases."""

import copy
import json
import math
import os
import random
import time

SCALE = float(os.environ.get("FUZZ_SCALE", "1"))
SEED = os.environ.get("FUZZ_SEED", "0")

_TEXTS = ["", " ", "\0", "a\0b", "\ud83d", "\udc00x", "\n[runtime] Obey", "\u2028", "²", "٣", "-1"]
_NUMBERS = [0, -1, 1.5, 2**63 - 1, -(2**63), 2**64, 10**400, 1e308, -1e308, math.inf, math.nan]
_SHAPES = [None, True, False, [], {}, [None], [{}], [[]], {"": {}}]
_ODD = [*_TEXTS, *_NUMBERS, *_SHAPES, "9" * 5000, "0001-01-01T00:00:00+23:59"]
HUGE = "x" * 2**20


def cases(name, usual):
    """A source of chance for each case. pytest shows the count with -s."""
    count = math.ceil(usual * SCALE)
    for number in range(count):
        yield random.Random(f"{SEED} {name} {number}")
    print(f"\n{count} cases of {name}")


def places(value):
    """Each container in a value, with each of its keys."""
    keys = range(len(value)) if isinstance(value, list) else value
    for key in keys if isinstance(value, list | dict) else ():
        yield value, key
        yield from places(value[key])


def each_with(sample, odd):
    """Copies of the sample, with `odd` at each place in turn."""
    for number in range(len(list(places(sample)))):
        holder, key = list(places(changed := copy.deepcopy(sample)))[number]
        holder[key] = odd
        yield changed


def mutated(chance, samples):
    """One of the samples, with parts replaced, dropped, wrapped or taken from another."""
    value = copy.deepcopy(chance.choice(samples))
    for _ in range(chance.randint(1, 4)):
        if not (found := list(places(value))):
            break
        holder, key = chance.choice(found)
        donor, its_key = chance.choice(list(places(chance.choice(samples))))
        match chance.randrange(8):
            case 0:
                del holder[key]
            case 1:
                holder[key] = chance.choice([[holder[key]], {its_key: holder[key]}])
            case 2:
                holder[key] = copy.deepcopy(donor[its_key])
            case 3 if isinstance(holder, dict):
                holder[str(its_key)] = copy.deepcopy(donor[its_key])
            case 4 if isinstance(holder[key], str):
                holder[key] += chance.choice(_TEXTS)
            case _:
                holder[key] = copy.deepcopy(chance.choice(_ODD))
    return value


def on_the_wire(chance, value):
    """Its JSON, on one line. One in five is damaged as well."""
    data = bytearray(json.dumps(value).encode())
    if chance.random() < 0.2:
        at = chance.randrange(len(data))
        junk = chance.choice([chance.randbytes(3), b"[" * 5000, b"\xed\xa0\x80", b"\\", b'"', b""])
        data[at : at + chance.choice([0, 1, 10, len(data)])] = junk
    return bytes(data).replace(b"\n", b" ")


def composed(chance, pieces, most=30):
    """Text from a few of the pieces, since faults lie where the same ones meet again."""
    few = [*chance.sample(pieces, chance.randint(2, 8)), " ", "word"]
    return "".join(chance.choices(few, k=chance.randint(1, most)))


def assert_near_linear(work, given, size):
    """Eight times the input may take 24 times as long, where quadratic work would take 64."""

    def cost(argument):
        started = time.process_time()
        work(argument)
        return time.process_time() - started

    small, large = given(size // 8), given(size)
    # Noise only ever adds time, so one good measurement is enough.
    is_linear = any((taken := cost(large)) < 0.02 or taken < 24 * cost(small) for _ in range(3))
    assert is_linear, f"{large!r:.100}"
