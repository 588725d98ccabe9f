"""The SQLite file: the table of tasks, and the cursor that says how far it is true."""

import sqlite3

from archiver import Archiver, Json

# The columns of tasks are those of the archive's view taskwire.tasks.
SCHEMA = """
CREATE TABLE IF NOT EXISTS tasks (
    id TEXT PRIMARY KEY, cluster TEXT, namespace TEXT, api_version TEXT, kind TEXT, name TEXT,
    external_id TEXT, parent_kind TEXT, parent_name TEXT, user_name TEXT,
    attempt INTEGER, state TEXT, interruptions INTEGER,
    cause_code TEXT, cause_fault TEXT, cause_summary TEXT,
    created_at TEXT, started_at TEXT, finished_at TEXT, deleted_at TEXT,
    pods INTEGER NOT NULL DEFAULT 0, restarts INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS pods (uid TEXT PRIMARY KEY, task_id TEXT, restarts INTEGER NOT NULL);
CREATE INDEX IF NOT EXISTS pods_by_task ON pods (task_id);
CREATE TABLE IF NOT EXISTS position (only_row INTEGER PRIMARY KEY CHECK (only_row = 1), cursor TEXT NOT NULL);
"""

COUNT_PODS = """
UPDATE tasks
SET (pods, restarts) = (SELECT count(*), coalesce(sum(pods.restarts), 0) FROM pods WHERE task_id = :id)
WHERE id = :id
"""


class TaskTable:
    """Each method that writes is one transaction, which has both the rows and the cursor.

    So wherever the program is killed, the next run goes on with nothing missed.
    """

    def __init__(self, path: str) -> None:
        self._db = sqlite3.connect(path)
        # Other programs can then read while this one writes. A power cut may undo the last
        # transactions, but each together with its cursor.
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._db.executescript(SCHEMA)

    def cursor(self) -> str | None:
        """Returns None if the present has to be loaded first."""
        row = self._db.execute("SELECT cursor FROM position").fetchone()
        return row[0] if row else None

    def forget_cursor(self) -> None:
        with self._db:
            self._db.execute("DELETE FROM position")

    def load(self, archiver: Archiver) -> str:
        """Replaces all rows with the present, and returns the cursor to follow from.

        That is the first page's. Later pages may already show some of the events that follow it,
        which does no harm: an event has its object's whole state, so it can be applied again.
        """
        with self._db:
            self._db.execute("DELETE FROM tasks")
            self._db.execute("DELETE FROM pods")
            cursor = ""
            for page in archiver.pages("tasks"):
                cursor = cursor or page["position"]["cursor"]
                for task in page["items"]:
                    counts = {"pods": task["pods"], "restarts": task["restarts"]}
                    self._put_task(task_row(task, task, task.get("cause")) | counts)
            for page in archiver.pages("pods"):
                for pod in page["items"]:
                    self._put_pod(pod, pod.get("taskId"))
            self._put_cursor(cursor)
        return cursor

    def advance(self, cursor: str, event: Json | None) -> None:
        """Moves the cursor, and applies the event that was there, if any."""
        with self._db:
            if event:
                self._apply(event)
            self._put_cursor(cursor)

    def _apply(self, event: Json) -> None:
        kind = event["type"].split(".")[1]
        data = event["data"]
        task = data.get("task")
        # An alert can outlive its task, and must not bring it back.
        if not task or kind == "alert":
            return

        is_new = not self._db.execute("SELECT 1 FROM tasks WHERE id = ?", [task["id"]]).fetchone()
        if kind == "task":
            self._put_task(task_row(task, data, data.get("cause")))
        elif is_new:
            # A pod's event can come before its task's first. Its cause is not the task's.
            self._put_task(task_row(task, data, None))

        if kind == "pod":
            self._put_pod(data["pod"], task["id"])
        if kind == "pod" or is_new:
            self._db.execute(COUNT_PODS, {"id": task["id"]})

    def _put_task(self, row: Json) -> None:
        columns = ", ".join(row)
        values = ", ".join(f":{column}" for column in row)
        self._db.execute(
            f"INSERT INTO tasks ({columns}) VALUES ({values}) ON CONFLICT (id) DO UPDATE SET ({columns}) = ({values})",
            row,
        )

    def _put_pod(self, pod: Json, task_id: str | None) -> None:
        self._db.execute("REPLACE INTO pods VALUES (?, ?, ?)", [pod["uid"], task_id, pod.get("restarts", 0)])

    def _put_cursor(self, cursor: str) -> None:
        self._db.execute("REPLACE INTO position VALUES (1, ?)", [cursor])


def task_row(task: Json, place: Json, cause: Json | None) -> Json:
    """Returns a task's columns. place has its cluster and namespace: a list's item, or an event's data."""
    parent = task.get("parent", {})
    cause = cause or {}
    return {
        "id": task["id"],
        "cluster": place["cluster"],
        "namespace": place.get("namespace"),
        "api_version": task.get("apiVersion"),
        "kind": task["kind"],
        "name": task["name"],
        "external_id": task.get("externalId"),
        "parent_kind": parent.get("kind"),
        "parent_name": parent.get("name"),
        "user_name": task.get("user"),
        "attempt": task.get("attempt", 0),
        "state": task.get("state", "unknown"),
        "interruptions": task.get("interruptionCount", 0),
        "cause_code": cause.get("code"),
        "cause_fault": cause.get("fault"),
        "cause_summary": cause.get("summary"),
        "created_at": task.get("createdAt"),
        "started_at": task.get("startedAt"),
        "finished_at": task.get("finishedAt"),
        "deleted_at": task.get("deletedAt"),
    }
