"""The statements by which machines and outbox workers show themselves to each other."""

import os

from pactive_core.ledger.postgres.client import Client
from pactive_core.ledger.postgres.connection import Connection, Statement
from pactive_core.ledger.postgres.locking import ADVISORY_LOCKS
from pactive_core.ledger.storage import Machine

GRACE_SECONDS = 30.0
HEARTBEAT_SECONDS = 2.0

_HELD = f"(SELECT lock FROM ({ADVISORY_LOCKS}) held)"
# The last heartbeat says when a session ended. The time that the server was down does not count.
_WORKERS = f"""
    SELECT id, at IS NULL AS is_unheard, at IS NULL OR lock IN {_HELD}
        OR greatest(at, pg_postmaster_start_time()) > clock_timestamp() - $1::interval AS is_live
    FROM pactive_workers LEFT JOIN pactive_heartbeats USING (id)"""
_HEARTBEAT = """
    INSERT INTO pactive_heartbeats SELECT id, clock_timestamp() FROM pactive_workers WHERE id = $1
    ON CONFLICT (id) DO UPDATE SET at = excluded.at"""
_REMOVE = """
    WITH gone AS (DELETE FROM pactive_workers WHERE id IN ({}) RETURNING id)
    DELETE FROM pactive_heartbeats WHERE id IN (SELECT id FROM gone)"""
_ADD_WORKER = "INSERT INTO pactive_workers VALUES ($1, $2) ON CONFLICT DO NOTHING"
_SEE_MACHINE = """
    INSERT INTO pactive_machines VALUES ($1, $2, now(), CASE WHEN $3 THEN now() END, $4)
    ON CONFLICT (id) DO UPDATE SET seen_at = now(), daemon_lock = $2, folder = $4,
        last_round_at = coalesce(excluded.last_round_at, pactive_machines.last_round_at)"""
# Each container that is started anew is another machine, so the list must not only grow.
_FORGET_MACHINES = """
    DELETE FROM pactive_machines WHERE seen_at < now() - interval '30 days' AND id <> $1"""
_MACHINES = f"""
    SELECT id, last_round_at, daemon_lock IN {_HELD}, folder FROM pactive_machines ORDER BY id"""


def show_worker(connection: Connection, id: str) -> list[Statement]:
    """Return what lists a worker. It is listed again if it was taken for dead meanwhile."""
    return [(_ADD_WORKER, id, connection.key(worker_lock(id))), (_HEARTBEAT, id)]


def remove_worker(id: str) -> Statement:
    return _REMOVE.format("$1"), id


def remove_dead_workers() -> Statement:
    return _REMOVE.format(f"SELECT id FROM ({_WORKERS}) workers WHERE NOT is_live"), _grace()


def live_workers(client: Client, *, spare_all: bool) -> set[str]:
    rows = client.query((_WORKERS, _grace()))
    for id, is_unheard, _ in rows:
        if is_unheard:  # The server has crashed, and the worker's time starts now.
            client.query((_HEARTBEAT, id))
    return {id for id, _, is_live in rows if is_live or spare_all}


def show_machine(
    connection: Connection, id: str, folder: bytes, *, made_round: bool
) -> list[Statement]:
    lock = connection.key(daemon_lock(id))
    return [(_SEE_MACHINE, id, lock, made_round, folder), (_FORGET_MACHINES, id)]


def machines(client: Client) -> list[Machine]:
    rows = client.query((_MACHINES,))
    return [Machine(id, at, has_daemon, os.fsdecode(folder)) for id, at, has_daemon, folder in rows]


def worker_lock(id: str) -> str:
    return f"worker {id}"


def daemon_lock(machine: str) -> str:
    return f"daemon {machine}"


def _grace() -> str:
    return f"{GRACE_SECONDS + HEARTBEAT_SECONDS} seconds"
