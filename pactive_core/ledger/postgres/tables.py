"""The tables of one ledger, which its first write makes."""

from pactive_core.errors import LedgerError
from pactive_core.ledger.postgres.connection import Connection

LAYOUT = 1
ROW_BYTES = 8000
"""A row of this size fits in a page, so it is neither compressed nor stored apart."""

_TABLES = (
    # The log's bytes from `start` on. A rewrite of the whole log is a new generation.
    """TABLE pactive_log (
        generation bigint, start bigint, lines bytea NOT NULL, PRIMARY KEY (generation, start)
    ) WITH (toast_tuple_target = 8160)""",
    """TABLE pactive_head (
        layout integer PRIMARY KEY, generation bigint NOT NULL, watermark bytea)""",
    "TABLE pactive_identity (epoch text PRIMARY KEY, place text NOT NULL, written_by xid8)",
    """TABLE pactive_files (name text COLLATE "C" PRIMARY KEY, content bytea NOT NULL)""",
    """TABLE pactive_machines (
        id text COLLATE "C" PRIMARY KEY, daemon_lock bigint NOT NULL,
        seen_at timestamptz NOT NULL, last_round_at timestamptz, folder bytea NOT NULL)""",
    "TABLE pactive_workers (id text PRIMARY KEY, lock bigint NOT NULL)",
    # The server empties an unlogged table after a crash, which restarts each worker's time.
    "UNLOGGED TABLE pactive_heartbeats (id text PRIMARY KEY, at timestamptz NOT NULL)",
)
_COUNT = """
    SELECT count(*) FROM pg_class JOIN pg_namespace schema ON schema.oid = relnamespace
    WHERE nspname = current_schema() AND relname IN ('pactive_log', 'pactive_head')"""


def exist(connection: Connection) -> bool:
    """Whether the schema has a ledger, or part of one."""
    return bool(connection.run((_COUNT,))[0][0][0])


def create(connection: Connection, url: str) -> None:
    """Make all the tables or none, under the writers' lock."""
    if connection.schema is None:
        raise LedgerError(
            f"the search_path of {url} names no schema that exists and that this user may use",
            "Make it with CREATE SCHEMA, or grant USAGE and CREATE on it.",
        )
    connection.run(
        *((f"CREATE {table}",) for table in _TABLES),
        (f"INSERT INTO pactive_head VALUES ({LAYOUT}, 0, NULL)",),
        ("INSERT INTO pactive_identity VALUES ('', '', NULL)",),
    )
