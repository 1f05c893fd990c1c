from tests.cli.conftest import refused  # noqa: F401
