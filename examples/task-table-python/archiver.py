"""A small client of the archiver's HTTP API: its lists, and its stream of events."""

import json
import urllib.parse
import urllib.request
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from http.client import HTTPResponse
from typing import Any

Json = dict[str, Any]

# The archiver sends a keep-alive every 10 seconds, so a longer silence means a dead connection.
TIMEOUT_SECONDS = 30
PAGE_SIZE = 1000


@dataclass
class Message:
    """One block of a stream of Server-Sent Events."""

    # "message" for an event of the cluster. Otherwise "gap", "repair" or "error".
    name: str
    # Where to go on from, once this block has been handled.
    cursor: str | None
    # None in a block that only moves the cursor.
    data: Json | None


@dataclass
class Archiver:
    # It may end with a path prefix, like https://tools.example.com/taskwire.
    url: str
    token: str

    def pages(self, name: str) -> Iterator[Json]:
        """Yields every page of a list, such as "tasks"."""
        cursor = ""
        while True:
            query = urllib.parse.urlencode({"limit": PAGE_SIZE, "cursor": cursor})
            with self._get(f"{name}?{query}", {}) as response:
                page: Json = json.load(response)
            yield page
            cursor = page["next"]
            if not cursor:
                return

    def follow(self, cursor: str) -> Iterator[Message]:
        """Yields what follows a cursor, until the connection ends."""
        with self._get("events/stream", {"Last-Event-ID": cursor}) as response:
            yield from parse_messages(response)

    def _get(self, path: str, headers: dict[str, str]) -> HTTPResponse:
        request = urllib.request.Request(f"{self.url.rstrip('/')}/api/v1/{path}", headers=headers)
        if self.token:
            # Unlike an ordinary header, this one does not follow a redirect to another host.
            request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        response: HTTPResponse = urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS)
        return response


def parse_messages(lines: Iterable[bytes]) -> Iterator[Message]:
    """Yields each block that an empty line ends, so never one that was cut short.

    The archiver puts a block's data on one line.
    """
    fields: dict[bytes, bytes] = {}
    for line in lines:
        if line.strip():
            name, _, value = line.partition(b":")
            fields[name] = value.strip()
            continue
        yield Message(
            name=fields.get(b"event", b"message").decode(),
            cursor=fields[b"id"].decode() if b"id" in fields else None,
            data=json.loads(fields[b"data"]) if b"data" in fields else None,
        )
        fields = {}
