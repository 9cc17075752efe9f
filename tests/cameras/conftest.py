from tests.cameras.fixtures import mill, no_installed_producers, replay_producer

__all__ = ["mill", "no_installed_producers", "replay_producer"]
