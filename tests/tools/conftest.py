from support.sessions import open_session_fixture, session_fixture  # noqa: F401
