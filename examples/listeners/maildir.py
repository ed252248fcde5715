"""A listener for a Maildir: python3 maildir.py FOLDER

Each mail is an event, and each correspondent a room. It changes nothing in the folder: after a
restart it offers every mail again, and pactive drops those that it has.
"""

import json
import mailbox
import sys
import time
from email import message_from_bytes, policy
from email.utils import parseaddr

LONGEST_TEXT = 50_000
LOOK_SECONDS = 5

folder, offered = mailbox.Maildir(sys.argv[1], create=False), set()
while True:
    for key in sorted(set(folder.keys()) - offered):
        mail = message_from_bytes(folder.get_bytes(key), policy=policy.default)
        body, sender = mail.get_body(("plain", "html")), parseaddr(mail["From"] or "")[1].lower()
        try:
            content = body.get_content() if body else ""
        except LookupError:
            content = "(its character set is not known)"
        text = f"Subject: {mail['Subject'] or ''}\n\n{content}"[:LONGEST_TEXT]
        event = {"id": mail["Message-ID"] or key, "sender": sender, "room": sender, "text": text}
        sys.stdout.write(json.dumps(event) + "\n")
        offered.add(key)
    sys.stdout.flush()
    time.sleep(LOOK_SECONDS)
