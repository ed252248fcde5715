"""Writes to a real daemon through a channel's rig, and prints the delays and the daemon's memory.

Arguments: a folder, which may have a state root named `state`; the rig; the number of messages;
and `policy.debounceSeconds`.
"""

import os
import pkgutil
import subprocess
import sys
import time
from pathlib import Path

import watching

from pactive_core import Pactive
from support.ledger import wait_for

OWNERS = [f"owner{number}" for number in range(10)]
"""They write in turn, so that no room is at its service's rate."""
AGENT = "sh -c 'date +%s.%N >>starts; cat >/dev/null; echo The build is **green**.'"


def set_up(folder, rig, debounce):
    pactive, env_file = Pactive(folder / "state"), folder / "channel.env"
    for key in "globalGuard.hourlyLimit", "policy.hourlyLimit", "policy.hourlyOwnerLimit":
        pactive.config.set(key, None, confirm=True)
    for key in "policy.minIntervalSeconds", "policy.cooldownSeconds":
        pactive.config.set(key, 0, confirm=True)
    pactive.config.set("policy.debounceSeconds", debounce, confirm=True)
    pactive.assistants.bind("default", command=AGENT, cwd=folder, confirm=True)
    pactive.assistants.enable("default", confirm=True)
    env_file.write_text("".join(f"{name}={value}\n" for name, value in rig.env().items()))
    for each in OWNERS:
        rig.sender(each)  # So that the chat of that name is a direct one.
    pactive.sources.add(
        "phone",
        assistant="default",
        channel=rig.channel,
        env_file=env_file,
        options=rig.options(),
        owner_rooms=[rig.room(each) for each in OWNERS if rig.channel != "webhook"],
        confirm=True,
    )
    return pactive


def delay(folder, rig, pactive, number):
    """The milliseconds from a message to its agent's start, beyond the wait for more of it."""
    owner, starts, is_chat = (
        OWNERS[number % len(OWNERS)],
        folder / "starts",
        rig.channel != "webhook",
    )
    debounce = pactive.config.get("policy.debounceSeconds").value
    starts.write_text("")
    written = time.time()
    rig.say(owner, owner, f"{number} Which builds have failed since the last time?")
    time.sleep(debounce + 0.2)  # Looking sooner would take a core from the daemon.
    started = float(wait_for(starts.read_text))
    wait_for(lambda: not pactive.runs.list(status="in-flight"))
    if is_chat:
        wait_for(lambda: pactive.sources.get("phone").counts.get("reply-sent", 0) > number)
    return 1000 * (started - written - debounce)


def main(folder, rig_name, messages, debounce):
    folder = Path(folder)
    with pkgutil.resolve_name(f"support.channels.{rig_name}")() as rig:
        pactive = set_up(folder, rig, int(debounce))
        command = [Path(sys.executable).with_name("pactive"), "daemon"]
        env = {"PATH": os.defpath, "HOME": folder, "PACTIVE_STATE_DIR": folder / "state"}
        with subprocess.Popen(command, env=env, stdout=sys.stderr) as daemon:
            try:
                # The first message also waits for the connection.
                delays = [delay(folder, rig, pactive, each) for each in range(int(messages) + 1)]
                print([delays[1:], watching.mib(daemon.pid)])
            finally:
                daemon.terminate()


main(*sys.argv[1:])
