"""Made-up secrets, and a search for any part of one."""

from contextlib import suppress

PASSWORD = 'Zq7"vR2' + "\\kX9é-tW4pLm8"
"""Only its variable's name shows what it is, and JSON spells it otherwise."""
TOKEN = "hN4" + "dK8sQ1zVb6TfY3jWc9Lx"
"""It has no well-known shape."""
GITHUB_KEY = "gh" + "p_" + "R5mC2xLq8Zt1" * 3
_PART = 7


def parts_in(text, secret):
    """The stretches of the secret that the text has, in either case."""
    text, secret = text.lower(), secret.lower()
    parts = (secret[start : start + _PART] for start in range(len(secret) - _PART + 1))
    return [part for part in parts if part in text]


def contents(folder):
    """Each file under the folder, with its bytes. A running process may remove one meanwhile."""
    found = {}
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            if path.is_file():
                found[path] = path.read_bytes()
    return found


def all_bytes(folder):
    return b"".join(contents(folder).values())


def leaks(folder, *secrets):
    """The files under the folder that hold a part of any of the secrets."""
    texts = {path: data.decode(errors="replace") for path, data in contents(folder).items()}
    return {
        path.name: parts
        for path, text in texts.items()
        if (parts := [part for secret in secrets for part in parts_in(text, secret)])
    }


def env_file(folder, name="secrets.env", **variables):
    quoted = {key: value.replace("\\", "\\\\") for key, value in variables.items()}
    path = folder / name
    path.write_text("".join(f"{key}='{value}'\n" for key, value in quoted.items()))
    return path
