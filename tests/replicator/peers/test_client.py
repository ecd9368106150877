"""A peer's stream of pages, however it is cut up, and however it ends."""

import asyncio

import pytest

from globaltables.replicator.peers import client
from globaltables.replicator.peers.client import Peer, PeerRefusedError, PeerUnavailableError
from globaltables.replicator.peers.messages import Nothing
from globaltables.replicator.peers.routes import PeerStream
from support import EU

WORDS = PeerStream("words", Nothing, str)
HEAD = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"


def chunked(*chunks):
    return HEAD + b"".join(b"%x\r\n%b\r\n" % (len(each), each) for each in chunks)


def pages_of(answer, *, hangs_up=False):
    async def run():
        has_left = asyncio.Event()

        async def serve(reader, writer):
            await reader.readuntil(b"{}")
            writer.write(answer)
            if hangs_up:
                writer.write_eof()
            await reader.read()
            writer.close()
            has_left.set()

        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            peer = Peer("test", EU, url, None, None)
            try:
                return [page async for page in peer.stream(WORDS, Nothing())]
            finally:
                await asyncio.wait_for(has_left.wait(), 10)

    return asyncio.run(run())


def test_a_page_ends_only_at_a_newline():
    long = "x" * 1_000_000
    chunks = b'"a"\n"b', f'\u2028"\n"{long}'.encode(), b'"', b"\n", b""
    assert pages_of(chunked(*chunks)) == ["a", "b\u2028", long]


def test_a_refusal_gives_its_reason():
    with pytest.raises(PeerRefusedError, match="refused: no"):
        pages_of(b'HTTP/1.1 409 Conflict\r\ncontent-length: 14\r\n\r\n{"error":"no"}')


@pytest.mark.parametrize("answer", [b"", b"not HTTP\r\n", chunked(b'"a"\n')])
def test_an_answer_that_is_cut_short_is_a_failure(answer):
    with pytest.raises(PeerUnavailableError, match="the connection failed"):
        pages_of(answer, hangs_up=True)


def test_a_silence_is_a_failure(monkeypatch):
    monkeypatch.setattr(client, "READ_TIMEOUT_S", 0.05)
    with pytest.raises(PeerUnavailableError, match="no answer in time"):
        pages_of(chunked(b'"a"\n'))
