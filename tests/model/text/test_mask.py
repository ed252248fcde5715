"""The mask on a text that is cut, comes in pieces or is a file, and on secrets that look plain."""

import json

import pytest

from pactive_core.model.text.mask import _BLOCK_BYTES, Mask
from pactive_core.model.text.secrets import login_in_command, secrets_in
from support.secrets import GITHUB_KEY, TOKEN

BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
PRIVATE_KEY = "\n".join((BEGIN, TOKEN[::-1] * 2, TOKEN[::-1] * 2, END))
LOGINS = json.dumps([{"word": "open sesame"}, ["let me in"]], indent=1)
"""A secret of many lines, whose first line comes again within it."""
mask = Mask(secrets_in({"DEPLOY_TOKEN": TOKEN, "SITE_CREDENTIALS": LOGINS}))


def test_each_place_of_a_secret_is_masked():
    assert mask(f"{TOKEN} {TOKEN} {TOKEN}") == "[DEPLOY_TOKEN] [DEPLOY_TOKEN] [DEPLOY_TOKEN]"


@pytest.mark.parametrize(("text", "name"), [(GITHUB_KEY, "key"), (PRIVATE_KEY, "private key")])
def test_a_text_of_a_well_known_shape_is_surely_a_secret(text, name):
    assert mask.sure_secret_in(text) == name


@pytest.mark.parametrize(("size", "kept"), [(4, "use "), (5, "use [key]"), (30, "use [key]")])
def test_a_cut_leaves_no_start_of_a_secret(size, kept):
    assert mask.start_of(f"use {GITHUB_KEY} now", size) == kept


@pytest.mark.parametrize("secret", [PRIVATE_KEY, LOGINS], ids=["by shape", "by value"])
@pytest.mark.parametrize("before", ["", "one\ntwo\n", f"{PRIVATE_KEY}\n"], ids=["0", "1", "2"])
@pytest.mark.parametrize("size", [1, 7, 50, 200])
def test_a_text_that_comes_in_pieces_is_masked_like_the_whole(secret, before, size):
    whole, waiting, written = f"{before}{secret}\nit is {secret} {secret}\nthe end\n", "", ""
    for start in range(0, len(whole), size):
        waiting += whole[start : start + size]
        settled = mask.settled(waiting)
        waiting, written = waiting[len(settled) :], written + mask(settled)
    assert written == mask(whole)


def test_a_key_that_never_ends_holds_back_only_so_much():
    text = f"{BEGIN}\n" + "a line\n" * 3000
    assert (mask.settled(text[:1000]), mask.settled(text)) == ("", text)


@pytest.mark.parametrize(("encoding", "width"), [("utf-8", 1), ("utf-16", 2)])
def test_a_secret_across_two_blocks_of_a_file_is_found(encoding, width):
    padding = " " * (_BLOCK_BYTES // width - 10)
    assert mask.secret_in_file(f"{padding}{TOKEN}".encode(encoding)) == "DEPLOY_TOKEN"


def test_a_secret_in_a_binary_file_is_found():
    assert mask.secret_in_file(TOKEN.encode() + b"\xff\0") == "DEPLOY_TOKEN"
    assert mask.secret_in_file(b"\xff\0 no secret") is None


@pytest.mark.parametrize(
    ("name", "value", "printed"),
    [
        ("API_KEYS", f"{TOKEN},{TOKEN[::-1]}", TOKEN),
        ("SITE_CREDENTIALS", f'{{"id":"{TOKEN}"}}', TOKEN),
        ("DATABASE_URL", "postgres://app:sunshine@db/app", "sunshine"),
        ("DATABASE_URL", "postgres://app:k9xQ2v@db/app", "k9xQ2v"),
        ("DATABASE_URL", "postgres://app:k9x%40Q2v@db/app", "k9x@Q2v"),
        ("X_API-KEY_2", "correct-horse", "correct-horse"),
    ],
)
def test_a_part_of_a_variable_is_a_secret_also_by_itself(name, value, printed):
    assert Mask(secrets_in({name: value})).sure_secret_in(f"it is {printed} now") == name


@pytest.mark.parametrize(
    ("before", "secret"),
    [
        ("https://chat.example/send?key=", "3f2b8c1e-9d4a-4e7b-a1c6-5f0e2d7b9a31"),
        ("DB_PASSWORD=", "analytics2026!"),
        ("X-Api-Key: ", "analytics2026!"),
    ],
)
def test_a_value_with_no_token_in_it_is_known_by_what_comes_before(before, secret):
    assert secret not in mask(before + secret)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("login --password abc", "--password"),
        ("env DB_PASS=abc login", "DB_PASS"),
        ("psql password=abc", "password"),
        (f"env LOGIN={TOKEN}== run", "LOGIN"),
        ("login --no-password now", None),
        ("login --password --verbose", None),
        ("env USE_TOKEN=true login", None),
        (f"echo id={TOKEN}", None),
    ],
)
def test_a_command_that_is_given_a_login_is_known_however_short_that_is(command, name):
    assert login_in_command(command.split()) == name
