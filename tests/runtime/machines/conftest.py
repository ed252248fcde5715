from support.daemons import start_daemon_fixture  # noqa: F401
from support.machines import laptop_fixture, machines_fixture, server_fixture  # noqa: F401
