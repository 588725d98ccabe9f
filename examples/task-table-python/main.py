"""Keeps a SQLite table equal to Taskwire's tasks, over HTTP alone.

    TASKWIRE_SERVER=http://127.0.0.1:8470 TASKWIRE_TOKEN=... python3 main.py tasks.db

It loads the present, and then follows the events until it is stopped. It needs Python 3.10
and nothing else.
"""

import argparse
import json
import logging
import os
import sqlite3
import sys
import time
from http import HTTPStatus
from http.client import HTTPException
from urllib.error import HTTPError

from archiver import Archiver
from table import TaskTable

RETRY_SECONDS = 1

log = logging.getLogger("task-table")


def follow(archiver: Archiver, table: TaskTable) -> None:
    """Applies events until the connection ends, or the present has to be loaded again."""
    cursor = table.cursor()
    if cursor is None:
        cursor = table.load(archiver)
        log.info("loaded the present")

    for message in archiver.follow(cursor):
        # After a gap or a repair, events alone do not tell what is true. An error says that the
        # cursor was overtaken, or that the token may no longer read what it could.
        if message.name in ("gap", "repair", "error"):
            log.warning("loading again after this %s: %s", message.name, json.dumps(message.data))
            table.forget_cursor()
            return
        if message.cursor:
            table.advance(message.cursor, message.data if message.name == "message" else None)


def handle_refusal(refusal: HTTPError, table: TaskTable) -> None:
    """Returns if it is worth trying again, and otherwise ends the program."""
    try:
        reason = json.load(refusal)["error"]
    except (ValueError, KeyError, OSError, HTTPException):
        reason = refusal.reason  # The answer is a proxy's, or the address is wrong.

    if refusal.code == HTTPStatus.GONE:
        log.warning("loading again: %s", reason)
        table.forget_cursor()
    elif refusal.code == HTTPStatus.TOO_MANY_REQUESTS or refusal.code >= HTTPStatus.INTERNAL_SERVER_ERROR:
        log.warning("trying again: %s", reason)
    else:
        sys.exit(f"{refusal.code}: {reason} (check TASKWIRE_SERVER and TASKWIRE_TOKEN)")


def run(archiver: Archiver, table: TaskTable) -> None:
    while True:
        try:
            follow(archiver, table)
        except HTTPError as refusal:
            handle_refusal(refusal, table)
        except (OSError, HTTPException) as error:
            log.warning("trying again: %s", error)
        time.sleep(RETRY_SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", default="tasks.db", help="the SQLite file (default: tasks.db)")
    path = parser.parse_args().file
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")

    url = os.environ.get("TASKWIRE_SERVER") or "http://127.0.0.1:8470"
    if "://" not in url:
        url = "http://" + url
    if not url.startswith(("http://", "https://")):
        sys.exit("TASKWIRE_SERVER is not a URL: write it like http://127.0.0.1:8470")
    try:
        run(Archiver(url, os.environ.get("TASKWIRE_TOKEN", "").strip()), TaskTable(path))
    except sqlite3.Error as error:
        sys.exit(f"{path}: {error}")
    except json.JSONDecodeError:
        sys.exit("the answer is not JSON: check that TASKWIRE_SERVER is the archiver, and not a page to sign in")
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
