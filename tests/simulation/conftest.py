from tests.runtime.conftest import logs, rig

__all__ = ["logs", "rig"]
