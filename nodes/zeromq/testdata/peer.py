"""A stock libzmq peer: peer.py send|receive TYPE bind|connect ADDRESS [TOPIC] [--NAME=VALUE...].

A message is a line of stdin or stdout, with tabs between its frames. For CURVE,
--secret alone makes it a server that lets in all, or none with --deny=all, and --server
makes it a client. With --heartbeat, it leaves a peer that is so many ms late with a PONG.
"""
import sys
import zmq

direction, kind, side, address, *topic = [a for a in sys.argv[1:] if not a.startswith("--")]
options = dict(a[2:].split("=", 1) for a in sys.argv[1:] if a.startswith("--"))
socket = zmq.Context().socket(getattr(zmq, kind))
if "deny" in options:
    from zmq.auth.thread import ThreadAuthenticator

    authenticator = ThreadAuthenticator(socket.context)
    authenticator.start()  # it has been given no keys
if "secret" in options:
    socket.curve_secretkey = options["secret"].encode()
    if "server" in options:
        socket.curve_publickey = zmq.curve_public(options["secret"].encode())
        socket.curve_serverkey = options["server"].encode()
    else:
        socket.curve_server = True
if "heartbeat" in options:
    socket.heartbeat_ivl, socket.heartbeat_timeout = 10, int(options["heartbeat"])
    socket.reconnect_ivl = -1
if kind == "SUB":
    socket.subscribe("".join(topic))
if kind == "XPUB":
    socket.sndhwm = 0  # or it discards what a busy machine has not read yet
getattr(socket, side)(address)
if direction == "send":
    if kind == "XPUB":
        socket.recv()  # the first subscription
    for line in sys.stdin.buffer:
        socket.send_multipart(line[:-1].split(b"\t"))
    socket.close()
    socket.context.term()
else:
    while True:
        sys.stdout.buffer.write(b"\t".join(socket.recv_multipart()) + b"\n")
        if not socket.poll(0):
            sys.stdout.buffer.flush()
