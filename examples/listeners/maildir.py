"""A listener for a Maildir: python3 maildir.py FOLDER

Each mail is an event, and each correspondent a room. It changes nothing in the folder: after a
restart it offers every mail again, and pactive drops those that it has.
"""

import json
import re
import sys
import time
from contextlib import suppress
from email import message_from_bytes, policy
from email.utils import parseaddr
from pathlib import Path

LONGEST_TEXT = 50_000
LOOK_SECONDS = 5


def event_of(key: str, content: bytes) -> dict[str, str]:
    sender = parseaddr(str(message_from_bytes(content)["From"] or ""))[1].lower()[:256]
    try:
        mail = message_from_bytes(content, policy=policy.default)
        body = mail.get_body(("plain", "html"))
        text = f"Subject: {mail['Subject'] or ''}\n\n{body.get_content() if body else ''}"
    except Exception:  # noqa: BLE001 - malformed mail makes the parser raise all kinds of error
        text = f"A malformed mail:\n\n{content.decode(errors='replace')}"
    text = text[:LONGEST_TEXT].encode(errors="replace").decode()
    # The key is the Maildir's own. A Message-ID is the sender's, who could repeat another's.
    return {"id": key, "sender": sender, "room": sender, "text": text}


def mails(folder: Path) -> dict[str, Path]:
    """By key: the start of a file's name, to which mail programs add flags, sizes and numbers."""
    files = (file for part in ("new", "cur") for file in (folder / part).iterdir())
    return {re.split("[:;!,]", file.name)[0]: file for file in files if file.name[0] != "."}


folder, offered = Path(sys.argv[1]).expanduser(), set()
while True:
    for key, file in sorted(mails(folder).items()):
        if key not in offered:
            # One that was renamed just now is found at the next look.
            with suppress(FileNotFoundError, IsADirectoryError):
                sys.stdout.write(json.dumps(event_of(key, file.read_bytes())) + "\n")
                offered.add(key)
    sys.stdout.flush()
    time.sleep(LOOK_SECONDS)
