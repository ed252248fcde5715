from support.setups.commands import *  # noqa: F403
from support.setups.ledgers import *  # noqa: F403
