"""Secrets are found by key and by shape, and ordinary text is left alone."""

import json
import time
from urllib.parse import quote

import pytest

from trilogue.domain.redaction import redact
from trilogue.domain.secrets import Secrets


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"password": "two words", "n": 1}', '{"password": "[secret]", "n": 1}'),
        (r'{"apiKey":"a\"b","n":1}', '{"apiKey":"[secret]","n":1}'),
        (r'{"password": "ends\\", "n": "x"}', '{"password": "[secret]", "n": "x"}'),
        ('{"auth": {"NAME": "value"}}', '{"auth": {[secret]}}'),
        ("{'client_secret': 'a b'}", "{'client_secret': '[secret]'}"),
        ("export DB_PASSWORD=hunter2 && run", "export DB_PASSWORD=[secret] && run"),
        ("/x?access_token=abc&page=2", "/x?access_token=[secret]&page=2"),
        ("Authorization: Basic dXNlcjpwYXNz\nAccept: */*", "Authorization: [secret]\nAccept: */*"),
        ("postgres://ann:hunter2@db/shop", "postgres://[secret]@db/shop"),
        (r'{"run": "PASSWORD=\"a b\" make"}', r'{"run": "PASSWORD=\"[secret]\" make"}'),
        ("token: [secret]", "token: [secret]"),
        ("mysql --password hunter2 --verbose", "mysql --password [secret] --verbose"),
        ("MODEL_KEY=abc DB_PASS=def run", "MODEL_KEY=[secret] DB_PASS=[secret] run"),
        ("/maps?key=abc&z=2", "/maps?key=[secret]&z=2"),
        ("**Password:** hunter2", "**Password:** [secret]"),
        ("'password' => 'a b'", "'password' => '[secret]'"),
        ("我的密码\uff1ahunter2", "我的密码\uff1a[secret]"),
        ("Cookie: a=1; session=abc\nAccept: */*", "Cookie: [secret]\nAccept: */*"),
        ('{"name": "API_KEY", "value": "abc"}', '{"name": "API_KEY", "value": "[secret]"}'),
        ('{"secrets": {"a": {"b": "c"}, "d": "e"}}', '{"secrets": {[secret]}}'),
        ("hooks.slack.com/services/T1/B2/abc", "hooks.slack.com/services/[secret]"),
    ],
)
def test_by_key(text, expected):
    assert redact(text) == expected


def test_json_within_json():
    inner = json.dumps({"password": 'two "quoted" words', "kept": "yes"})
    outer = json.loads(redact(json.dumps({"body": inner})))
    assert json.loads(outer["body"]) == {"password": "[secret]", "kept": "yes"}


@pytest.mark.parametrize(
    "secret",
    [
        "sk-" + "ant-" + "a1" * 20,
        "xoxb-" + "1" * 30,
        "ghp_" + "a" * 36,
        "AKIA" + "A" * 16,
        "123456789:" + "A" * 35,
        "eyJ" + "a" * 20 + "." + "b" * 20 + "." + "c" * 20,
        "Bearer " + "z" * 30,
        "sess_" + "0" * 16 + "." + "f" * 64,
        "-----BEGIN PGP PRIVATE " + "KEY BLOCK-----\n\nabc\n-----END PGP PRIVATE KEY BLOCK-----",
        "-----BEGIN RSA PRIVATE " + "KEY-----\nabc\n-----END RSA PRIVATE KEY-----",
    ],
    ids=lambda secret: secret[:4],
)
def test_by_shape(secret):
    assert redact(f"Use {secret} now") == "Use [secret] now"
    assert json.loads(redact(json.dumps(f"Use\n{secret}"))) == "Use\n[secret]"


@pytest.mark.parametrize(
    "text",
    ['{"input_tokens": 5, "author": "Ann"}', "a risk-assessment-for-the-task", "sess_" + "0" * 16],
)
def test_ordinary_text_stays(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "piece", ["token", 'token:"\\', "-eyJ", "://a:", "1", "sk-", "token=[", "token={", "-"]
)
def test_repetitive_text_takes_no_longer(piece):
    began = time.process_time()
    redact(piece * (200_000 // len(piece)))
    assert time.process_time() - began < 2


def test_a_known_secret_is_found_escaped_and_around_another():
    secrets, longer = Secrets({}), 'abcdef"gh/ij\\k'
    secrets.adopt("abcdef")
    secrets.adopt(longer)
    for spelling in (longer, json.dumps(longer)[1:-1], quote(longer, safe="")):
        assert secrets.redact(f"<{spelling}>") == "<[secret]>"
