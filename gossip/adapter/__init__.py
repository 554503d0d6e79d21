"""Records and blobs over libp2p. No other package imports that library."""

from gossip.adapter.network import Network, fetch_experiment, open_network
from gossip.adapter.settings import NetworkSettings, Timing

__all__ = ["Network", "NetworkSettings", "Timing", "fetch_experiment", "open_network"]
