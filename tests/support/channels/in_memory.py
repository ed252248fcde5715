"""A channel whose service is an object in the test's own process, as another package would add."""

import itertools
import queue

from pactive_core.adapter import Channel, LoginRefused, Message
from support.ledger import wait_for
from support.secrets import TOKEN

SERVICES = {}


class Service:
    def __init__(self, url):
        SERVICES[url] = self
        self.url, self.incoming = url, queue.SimpleQueue()
        self.posts, self.typing, self.fates, self.faults = [], [], {}, []
        self.connections, self.cursors, self.keys = 0, [], {}
        self.listening = False
        self.joined = set()
        """The rooms that others are in."""
        self._ids = itertools.count(1)

    def say(self, text, sender="owner", room=None, **fields):
        """Returns the fate of a message, in the sender's direct chat unless a room is given."""
        place = {"room": room, "mention": True} if room else {"room": sender, "is_direct": True}
        fields = {"id": f"m{next(self._ids)}", **place, **fields}
        self.fates.pop(fields["id"], None)
        self.incoming.put(Message(text=text, sender=sender, **fields))
        return wait_for(lambda: self.fates.get(fields["id"]))

    def texts(self, room="owner"):
        return [text for to, text in self.posts if to == room]

    def heard(self, words, room="owner"):
        """The first post in the room that has these words, once there is one."""
        return wait_for(lambda: next((t for t in self.texts(room) if words in str(t)), None))


class InMemory(Channel):
    variables = ("BOT_TOKEN",)
    typing_seconds = 5.0

    def __init__(self, options, env):
        super().__init__(options, env)
        self._service, self._is_closed = SERVICES[options["url"]], False

    def log_in(self):
        if self.env["BOT_TOKEN"] != TOKEN:
            raise LoginRefused(f"401 for {self.env['BOT_TOKEN']}")
        return "the bot"

    def listen(self, receiver):
        self.log_in()
        service = self._service
        service.cursors.append(receiver.cursor)
        receiver.connected()
        service.listening = True
        service.connections += 1
        while not self._is_closed:
            if message := service.incoming.get():
                fate = receiver.receive(message)
                receiver.save_cursor(message.id)
                service.fates[message.id] = fate
        service.listening = False

    def close(self):
        self._is_closed = True
        self._service.incoming.put(None)

    def fits(self, text):
        return len(text) <= 1000

    def has_others(self, room, owner):
        return room in self._service.joined

    def send(self, room, text, key):
        """Each of the service's `faults` is None, an exception, or one in a list, after posting."""
        service = self._service
        fault = service.faults.pop(0) if service.faults else None
        if isinstance(fault, Exception):
            raise fault
        if not (self.key_seconds and key in service.keys):
            service.posts.append((room, text))
            service.keys[key] = f"post{len(service.posts)}"
        if fault:
            raise fault[0]
        return service.keys[key]

    def send_file(self, room, file, key):
        return self.send(room, file, key)

    def show_typing(self, room, message_id):
        self._service.typing.append((room, message_id))
