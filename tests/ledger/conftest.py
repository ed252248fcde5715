from support.setups.ledgers import *  # noqa: F403
