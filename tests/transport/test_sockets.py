import zmq
from support import eventually

from ldpnet.transport.site import Site
from ldpnet.transport.sockets import Sockets, new_keys


def test_only_a_peer_with_the_key_gets_in():
    keys = new_keys()
    listener, stranger, friend = (Sockets(Site(keys=own), "", 8, 1) for own in (keys, None, keys))
    stranger.connect(listener.address, 8).send(b"no key")
    with zmq.Context() as context, context.socket(zmq.PUSH) as guesser:
        guesser.linger, guesser.curve_serverkey = 0, keys[0]
        guesser.curve_publickey, guesser.curve_secretkey = new_keys()
        refusals = guesser.get_monitor_socket(zmq.EVENT_HANDSHAKE_FAILED_AUTH)
        guesser.connect(listener.address)
        guesser.send(b"only the public key")
        eventually(lambda: listener.receive() is None and refusals.poll(50))
        refusals.close()
        friend.connect(listener.address, 8).send(b"the key")
        assert [eventually(listener.receive), listener.receive()] == [b"the key", None]
