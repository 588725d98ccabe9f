-- +goose Up

-- Each interruption as it was last reported. The rows are kept as long as their task.
CREATE TABLE taskwire.interruption_records (
    task_id        text NOT NULL,
    number         integer NOT NULL,
    attempt        integer NOT NULL,
    cluster        text NOT NULL,
    namespace      text,
    cause_code     text NOT NULL,
    cause_fault    text NOT NULL,
    -- These three say which exit the cause is about, and so which log lines belong to it.
    pod_uid        text,
    container      text,
    cause_at       timestamptz NOT NULL,
    interrupted_at timestamptz NOT NULL,
    resumed_at     timestamptz,
    -- It is json for the same reason as event_log.data.
    interruption   json NOT NULL,
    stamp          bigint NOT NULL,
    PRIMARY KEY (task_id, number)
);
CREATE INDEX interruption_records_by_time ON taskwire.interruption_records (task_id, attempt, interrupted_at, number);
CREATE INDEX interruption_records_by_pod ON taskwire.interruption_records (pod_uid, cause_at);

-- A task that restarts a thousand times has tens of thousands of pods and events.
-- These indexes find its latest pods, one pod's logs, and its warnings and restarts,
-- without reading the rest.
DROP INDEX taskwire.pod_records_by_task;
CREATE INDEX pod_records_by_task ON taskwire.pod_records (task_id, ended_at);
CREATE INDEX event_log_of_pod_logs ON taskwire.event_log_trouble (object_uid, time)
    WHERE type = 'taskwire.log.captured';
CREATE INDEX event_log_lasting_by_pod ON taskwire.event_log_lasting (object_uid, time);
CREATE INDEX event_log_of_warnings_and_restarts ON taskwire.event_log_trouble (task_id, time)
    WHERE type IN ('taskwire.event.warning', 'taskwire.pod.restarted');

CREATE VIEW taskwire.interruptions AS
SELECT task_id, cluster, namespace, attempt, number,
       cause_code, cause_fault, interruption#>>'{cause,summary}' AS cause_summary,
       (interruption->'cause')::jsonb AS cause,
       interruption#>>'{cause,pod}' AS pod, (interruption#>>'{cause,rank}')::bigint AS rank,
       interruption#>>'{cause,node}' AS node, interrupted_at, resumed_at
FROM taskwire.interruption_records;

CREATE OR REPLACE VIEW taskwire.tasks AS
SELECT id, cluster, namespace, task->>'apiVersion' AS api_version, kind, name,
       task->>'externalId' AS external_id, task->'parent'->>'name' AS parent_name, user_name, attempt, state,
       cause_code, cause->>'fault' AS cause_fault, cause->>'summary' AS cause_summary, pods, restarts,
       created_at, started_at, finished_at, deleted_at,
       task->'parent'->>'kind' AS parent_kind, cause,
       coalesce((task->>'interruptionCount')::bigint, 0) AS interruptions
FROM taskwire.task_records;
