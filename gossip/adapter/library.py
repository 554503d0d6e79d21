"""Everything that we take from py-libp2p, imported quietly and without fastecdsa."""

import importlib.util
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace


@contextmanager
def _stand_in_for_fastecdsa() -> Iterator[None]:
    """libp2p imports it for keys that we never use, and it needs a compiler and GMP to install."""
    if importlib.util.find_spec("fastecdsa"):
        yield
        return
    names: dict[str, dict[str, object]] = {
        "fastecdsa": {
            "curve": SimpleNamespace(Curve=object),
            "point": SimpleNamespace(Point=object),
            "keys": None,
        },
        "fastecdsa.encoding": {"util": SimpleNamespace(int_bytelen=None)},
        "fastecdsa.encoding.sec1": {"SEC1Encoder": None},
    }
    for name, contents in names.items():
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(contents)
    try:
        yield
    finally:
        for name in names:
            del sys.modules[name]


with _stand_in_for_fastecdsa():
    from google.protobuf.message import DecodeError
    from libp2p.abc import IMultiselectCommunicator, IRawConnection, ISecureConn
    from libp2p.crypto.ed25519 import create_new_key_pair as ed25519_key_pair
    from libp2p.crypto.x25519 import create_new_key_pair as x25519_key_pair
    from libp2p.custom_types import TProtocol
    from libp2p.exceptions import BaseLibp2pError
    from libp2p.identity.identify.pb.identify_pb2 import Identify
    from libp2p.network.connection.raw_connection import RawConnection
    from libp2p.peer.id import ID
    from libp2p.protocol_muxer.multiselect import Multiselect
    from libp2p.protocol_muxer.multiselect_client import MultiselectClient
    from libp2p.pubsub.gossipsub import GossipSub
    from libp2p.pubsub.pb import rpc_pb2
    from libp2p.pubsub.rpc_queue import RpcQueue
    from libp2p.pubsub.validators import PUBSUB_SIGNING_PREFIX, signature_validator
    from libp2p.relay.circuit_v2.pb import circuit_pb2
    from libp2p.security.noise.exceptions import PeerIDMismatchesPubkey
    from libp2p.security.noise.transport import Transport as Noise
    from libp2p.security.pnet.protector import new_protected_conn
    from libp2p.stream_muxer.yamux import yamux
    from libp2p.utils.varint import encode_varint_prefixed

# It reports a peer's every departure as an error. LIBP2P_DEBUG adds a handler that shows them.
logging.getLogger("libp2p").addHandler(logging.NullHandler())
logging.getLogger("libp2p").propagate = False
