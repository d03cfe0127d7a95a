"""The fake `dws` executable. It only relays between its pipes and `FakeDws`, so it starts fast."""

import _signal
import _socket
import marshal
import os
import select
import sys


def ask_to_stop(link):
    try:
        link.shutdown(_socket.SHUT_WR)
    except OSError:  # The fake has said everything, and hung up.
        return


def main(port):
    link = _socket.socket()
    link.connect(("127.0.0.1", port))
    _signal.signal(_signal.SIGTERM, lambda *_: ask_to_stop(link))
    link.sendall(
        marshal.dumps((sys.argv[1:], dict(os.environ), os.getpid())).hex().encode() + b"\n"
    )
    watched, pending = [link, 0] if "consume" in sys.argv else [link], b""
    while True:
        if 0 in select.select(watched, [], [])[0]:  # As in the real one, the end of input stops it.
            watched.remove(0)
            ask_to_stop(link)
            continue
        if not (data := link.recv(1 << 20)):
            os._exit(1)
        *frames, pending = (pending + data).split(b"\n")
        for frame in frames:
            channel, _, payload = frame.decode().partition(" ")
            if channel == "exit":
                os._exit(int(payload))
            stream = sys.stdout.buffer if channel == "out" else sys.stderr.buffer
            stream.write(bytes.fromhex(payload))
            stream.flush()
