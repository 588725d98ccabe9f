-- +goose Up

-- The last message that the rows reflect. With no row, nothing has been read.
CREATE TABLE taskwire.read_position (
    only_row   boolean PRIMARY KEY DEFAULT true CONSTRAINT read_position_is_one_row CHECK (only_row),
    stream     text NOT NULL,
    stream_seq bigint NOT NULL,
    stamp      bigint NOT NULL,
    -- The stamp of the first message read, or of the first after the latest break.
    -- What happened before it is known only from snapshots.
    whole_since bigint NOT NULL,
    -- Rises with each write that a reader could see.
    revision   bigint NOT NULL DEFAULT 1,
    -- Names this archive's bookmark in NATS, which a restore does not take back.
    archive_id uuid NOT NULL DEFAULT gen_random_uuid()
);

-- Each loss is noted with the rows that follow it, and reported afterwards, so
-- that a crash in between cannot hide it. Stamps are Unix nanoseconds.
CREATE TABLE taskwire.gaps (
    resource   text NOT NULL,
    from_stamp bigint NOT NULL,
    to_stamp   bigint NOT NULL,
    reason     text NOT NULL,
    reported   boolean NOT NULL DEFAULT false,
    PRIMARY KEY (resource, from_stamp)
);

-- The stamps of each role's snapshots. A role is owed a repair while applied is
-- before read_position.whole_since.
CREATE TABLE taskwire.repairs (
    role     text PRIMARY KEY,
    applied  bigint NOT NULL DEFAULT 0,
    applying bigint NOT NULL DEFAULT 0
);

-- Each *_records table has the latest object and cause whole, so that nothing
-- is lost of fields that have no column. There are no foreign keys: pods are
-- kept for a shorter time than their tasks. A row's stamp is that of the
-- message or the snapshot that it shows.
CREATE TABLE taskwire.task_records (
    id          text PRIMARY KEY,
    cluster     text NOT NULL,
    namespace   text,
    kind        text NOT NULL,
    name        text NOT NULL,
    user_name   text,
    attempt     integer NOT NULL,
    state       text NOT NULL,
    cause_code  text,
    created_at  timestamptz,
    started_at  timestamptz,
    finished_at timestamptz,
    deleted_at  timestamptz,
    -- The order of lists: created_at, or else the time of the first mention.
    listed_at   timestamptz NOT NULL,
    task        jsonb NOT NULL,
    cause       jsonb,
    stamp       bigint NOT NULL,
    -- Set while only other objects' events have named the task.
    placeholder boolean NOT NULL,
    -- Its words and labels, for searches and selectors.
    terms       tsvector NOT NULL,
    ended_at    timestamptz NOT NULL GENERATED ALWAYS AS (coalesce(finished_at, deleted_at,
        CASE WHEN state IN ('succeeded', 'failed', 'stopped', 'unknown') THEN listed_at ELSE 'infinity' END)) STORED,
    -- Kept by the statement that writes pod_records. Room on the page spares it the indexes.
    pods        bigint NOT NULL DEFAULT 0,
    restarts    bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 85);
CREATE INDEX task_records_newest ON taskwire.task_records (listed_at, id);
CREATE INDEX task_records_by_namespace ON taskwire.task_records (namespace, listed_at, id);
CREATE INDEX task_records_by_state ON taskwire.task_records (state, listed_at, id, namespace);
CREATE INDEX task_records_by_name ON taskwire.task_records (name, listed_at, id);
CREATE INDEX task_records_by_external_id ON taskwire.task_records USING hash ((task->>'externalId')) WHERE task->>'externalId' IS NOT NULL;
CREATE INDEX task_records_by_user ON taskwire.task_records (user_name, listed_at, id) WHERE user_name IS NOT NULL;
CREATE INDEX task_records_by_cause ON taskwire.task_records (cause_code, listed_at, id) WHERE cause_code IS NOT NULL;
CREATE INDEX task_records_by_namespace_and_cause ON taskwire.task_records (namespace, cause_code, listed_at, id) WHERE cause_code IS NOT NULL;
CREATE INDEX task_records_by_cluster ON taskwire.task_records (cluster, listed_at, id);
CREATE INDEX task_records_by_kind ON taskwire.task_records (lower(kind), listed_at, id);
CREATE INDEX task_records_by_end ON taskwire.task_records (ended_at, state, namespace) INCLUDE (cluster);
CREATE INDEX task_records_failed ON taskwire.task_records (ended_at, namespace) INCLUDE (cluster, cause_code) WHERE state = 'failed';
CREATE INDEX task_records_by_terms ON taskwire.task_records USING gin (terms) WITH (gin_pending_list_limit = 512);

-- The root cause of each attempt that failed. task_records has only the latest attempt.
CREATE TABLE taskwire.failed_attempts (
    task_id text NOT NULL,
    attempt integer NOT NULL,
    code    text NOT NULL,
    fault   text NOT NULL,
    stamp   bigint NOT NULL,
    PRIMARY KEY (task_id, attempt)
);

CREATE TABLE taskwire.pod_records (
    uid          text PRIMARY KEY,
    task_id      text,
    attempt      integer,
    cluster      text NOT NULL,
    namespace    text,
    name         text NOT NULL,
    rank         integer,
    node         text,
    state        text NOT NULL,
    exit_code    integer,
    cause_code   text,
    restarts     integer NOT NULL,
    created_at   timestamptz,
    scheduled_at timestamptz,
    started_at   timestamptz,
    finished_at  timestamptz,
    deleted_at   timestamptz,
    stamp        bigint NOT NULL,
    -- What usage needs: its task's traits, and its requests in thousandths.
    user_name    text,
    kind         text,
    long_running boolean,
    milli_gpus   bigint NOT NULL,
    milli_cpus   bigint NOT NULL,
    cause_fault  text,
    -- From failed_attempts.
    root_code    text,
    root_fault   text,
    ended_at     timestamptz NOT NULL GENERATED ALWAYS AS (coalesce(finished_at, deleted_at,
        CASE WHEN state IN ('succeeded', 'failed', 'stopped', 'unknown') THEN coalesce(scheduled_at, created_at, 'epoch') ELSE 'infinity' END)) STORED,
    -- The failure that its hours were lost to.
    lost_code    text GENERATED ALWAYS AS (CASE WHEN long_running OR state = 'succeeded' THEN NULL
        WHEN state = 'failed' THEN coalesce(root_code, cause_code, 'unknown') ELSE root_code END) STORED,
    lost_fault   text GENERATED ALWAYS AS (CASE WHEN long_running OR state = 'succeeded' THEN NULL
        WHEN state = 'failed' THEN coalesce(root_fault, cause_fault, 'unknown') ELSE root_fault END) STORED,
    role         text,
    requests     jsonb GENERATED ALWAYS AS (pod::jsonb->'requests') STORED,
    -- It is json for the same reason as event_log.data.
    pod          json NOT NULL,
    cause        jsonb
);
CREATE INDEX pod_records_by_task ON taskwire.pod_records (task_id);
CREATE INDEX pod_records_newest ON taskwire.pod_records ((coalesce(created_at, 'epoch')), uid);
CREATE INDEX pod_records_by_namespace ON taskwire.pod_records (namespace, (coalesce(created_at, 'epoch')), uid);
CREATE INDEX pod_records_by_node ON taskwire.pod_records (node, ended_at, scheduled_at) WHERE node IS NOT NULL;
CREATE INDEX pod_records_newest_by_node ON taskwire.pod_records (node, (coalesce(created_at, 'epoch'))) INCLUDE (task_id) WHERE node IS NOT NULL;
CREATE INDEX pod_records_present ON taskwire.pod_records (cluster) WHERE deleted_at IS NULL;
CREATE INDEX pod_records_by_state ON taskwire.pod_records (state, (coalesce(created_at, 'epoch')), uid) WHERE state <> 'succeeded';
CREATE INDEX pod_records_live ON taskwire.pod_records (namespace, node, cluster) WHERE ended_at = 'infinity';
CREATE INDEX pod_records_gone ON taskwire.pod_records (deleted_at) WHERE deleted_at IS NOT NULL;
CREATE INDEX pod_records_failed ON taskwire.pod_records (ended_at) INCLUDE (cluster, node, namespace) WHERE state = 'failed' AND node IS NOT NULL;
CREATE INDEX pod_records_failed_by_node ON taskwire.pod_records (node, ended_at) INCLUDE (cluster, namespace, cause_code) WHERE state = 'failed';
CREATE INDEX pod_records_by_name ON taskwire.pod_records (name);

-- A node that comes back under its old name is another machine and another row.
CREATE TABLE taskwire.node_records (
    cluster    text NOT NULL,
    name       text NOT NULL,
    uid        text NOT NULL,
    ready      boolean NOT NULL,
    cordoned   boolean NOT NULL,
    cause_code text,
    created_at timestamptz,
    deleted_at timestamptz,
    node       jsonb NOT NULL,
    cause      jsonb,
    stamp      bigint NOT NULL,
    -- The three parts of the primary key in one, for cursors.
    id         text NOT NULL,
    PRIMARY KEY (name, cluster, uid)
);
CREATE INDEX node_records_newest ON taskwire.node_records ((coalesce(created_at, 'epoch')), id);

CREATE TABLE taskwire.alert_records (
    id          text PRIMARY KEY,
    cluster     text NOT NULL,
    namespace   text,
    task_id     text,
    state       text NOT NULL CONSTRAINT alert_is_open_or_resolved CHECK (state IN ('open', 'resolved')),
    pods        integer NOT NULL,
    cause_code  text,
    opened_at   timestamptz,
    resolved_at timestamptz,
    alert       jsonb NOT NULL,
    cause       jsonb,
    stamp       bigint NOT NULL
);
CREATE INDEX alert_records_newest ON taskwire.alert_records ((coalesce(opened_at, 'epoch')), id);
CREATE INDEX alert_records_by_state ON taskwire.alert_records (state, (coalesce(opened_at, 'epoch')), id);
CREATE INDEX alert_records_by_namespace ON taskwire.alert_records (namespace, (coalesce(opened_at, 'epoch')), id);
CREATE INDEX alert_records_by_end ON taskwire.alert_records ((coalesce(resolved_at, 'infinity')));
CREATE INDEX alert_records_by_task ON taskwire.alert_records (task_id);

-- When each cluster's watcher was last heard.
CREATE TABLE taskwire.feeds (
    cluster  text PRIMARY KEY,
    heard_at timestamptz NOT NULL
);

-- A unique index on event_log would have to include the time, and an event that
-- is published again on a new stream can have another.
CREATE TABLE taskwire.event_ids (
    id        text COLLATE "C" PRIMARY KEY,
    routine   boolean NOT NULL,
    stored_at timestamptz NOT NULL
);
CREATE INDEX event_ids_by_age ON taskwire.event_ids (routine, stored_at);

-- An event's tier says how long it is kept. Routine events, which are most, go a
-- day's partition at a time. The others go row by row, so that a task's page need
-- not open a table for each of ninety days.
CREATE TABLE taskwire.event_log (
    id         text NOT NULL,
    tier       text NOT NULL,
    stream     text NOT NULL,
    stream_seq bigint NOT NULL,
    stored_at  timestamptz NOT NULL,
    type       text NOT NULL,
    subject    text NOT NULL,
    cluster    text NOT NULL,
    namespace  text,
    name       text,
    task_id    text,
    object_uid text,
    time       timestamptz NOT NULL,
    -- Only Kubernetes Events have terms.
    terms      tsvector,
    -- An answer can hold a thousand of these, and printing jsonb would be most of its time.
    -- The check keeps the view, which gives jsonb, from failing on a row.
    data       json NOT NULL CONSTRAINT data_fits_jsonb CHECK (data::jsonb IS NOT NULL)
) PARTITION BY LIST (tier);
CREATE TABLE taskwire.event_log_routine PARTITION OF taskwire.event_log FOR VALUES IN ('routine') PARTITION BY RANGE (time);
CREATE TABLE taskwire.event_log_other PARTITION OF taskwire.event_log_routine DEFAULT;
CREATE TABLE taskwire.event_log_trouble PARTITION OF taskwire.event_log FOR VALUES IN ('trouble');
-- A task's last lines move here when the rest of its trouble goes.
CREATE TABLE taskwire.event_log_lasting PARTITION OF taskwire.event_log FOR VALUES IN ('lasting');

CREATE INDEX event_log_by_sequence ON taskwire.event_log (stream_seq);
CREATE INDEX event_log_by_namespace_in_sequence ON taskwire.event_log (namespace, stream_seq);
CREATE INDEX event_log_by_task ON taskwire.event_log (task_id, time) WHERE task_id IS NOT NULL;
CREATE INDEX event_log_without_task ON taskwire.event_log (object_uid) WHERE task_id IS NULL;
-- A search combines one of these two with the third, which Postgres will not do if their conditions are the same.
CREATE INDEX event_log_newest ON taskwire.event_log (time, id) WHERE type LIKE 'taskwire.event.%';
CREATE INDEX event_log_by_namespace ON taskwire.event_log (namespace, time, id) WHERE type LIKE 'taskwire.event.%';
CREATE INDEX event_log_by_terms ON taskwire.event_log USING gin (terms) WITH (gin_pending_list_limit = 512) WHERE terms IS NOT NULL;
CREATE INDEX event_log_other_by_age ON taskwire.event_log_other (stored_at);
CREATE INDEX event_log_trouble_by_age ON taskwire.event_log_trouble (stored_at);
CREATE INDEX event_log_lasting_by_age ON taskwire.event_log_lasting (stored_at);
CREATE INDEX event_log_of_logs ON taskwire.event_log_trouble (task_id, time) WHERE type = 'taskwire.log.captured';
CREATE INDEX event_log_of_nodes ON taskwire.event_log_trouble (cluster, name, time) WHERE type LIKE 'taskwire.node.%';
CREATE INDEX event_log_of_node_causes ON taskwire.event_log_trouble (cluster, name, time)
    WHERE type LIKE 'taskwire.node.%' AND data->>'cause' IS NOT NULL;

-- Gives a partition to each UTC day among the times, from a week ago to tomorrow.
-- Other times stay in event_log_other, so a wrong clock adds no tables.
-- +goose StatementBegin
CREATE FUNCTION taskwire.add_event_days(times timestamptz[]) RETURNS void
LANGUAGE plpgsql SET timezone = 'UTC' SET datestyle = 'ISO' SET lock_timeout = '100ms' AS $$
DECLARE
    day  timestamptz;
    part text;
BEGIN
    FOR day IN
        SELECT DISTINCT date_trunc('day', t) FROM unnest(times) t
        WHERE t BETWEEN now() - interval '7 days' AND now() + interval '1 day'
    LOOP
        part := 'taskwire.event_log_' || to_char(day, 'YYYYMMDD');
        CONTINUE WHEN to_regclass(part) IS NOT NULL;
        BEGIN
            LOCK TABLE taskwire.event_log_other IN ACCESS EXCLUSIVE MODE;
            EXECUTE format('CREATE TABLE %s (LIKE taskwire.event_log INCLUDING CONSTRAINTS)', part);
            -- Postgres refuses the partition while rows that belong in it are elsewhere.
            EXECUTE format('WITH early AS (DELETE FROM taskwire.event_log_other WHERE time >= $1 AND time < $2 RETURNING *)
                            INSERT INTO %s SELECT * FROM early', part) USING day, day + interval '1 day';
            EXECUTE format('ALTER TABLE taskwire.event_log_routine ATTACH PARTITION %s FOR VALUES FROM (%L) TO (%L)',
                           part, day, day + interval '1 day');
        EXCEPTION WHEN lock_not_available THEN
            RETURN; -- A backup or a long query must not stop the archive. A later batch tries again.
        END;
    END LOOP;
END
$$;
-- +goose StatementEnd

-- Drops the partitions of the days that ended by the cutoff, and says how many.
-- +goose StatementBegin
CREATE FUNCTION taskwire.drop_event_days(cutoff timestamptz) RETURNS integer
LANGUAGE plpgsql SET timezone = 'UTC' SET lock_timeout = '100ms' AS $$
DECLARE
    part    name;
    dropped integer := 0;
BEGIN
    FOR part IN
        SELECT relname FROM pg_inherits JOIN pg_class ON pg_class.oid = inhrelid
        WHERE inhparent = 'taskwire.event_log_routine'::regclass
            AND relname ~ '^event_log_[0-9]{8}$' AND right(relname, 8) < to_char(cutoff, 'YYYYMMDD')
    LOOP
        EXECUTE format('DROP TABLE IF EXISTS taskwire.%I', part);
        dropped := dropped + 1;
    END LOOP;
    RETURN dropped;
EXCEPTION WHEN lock_not_available THEN
    RETURN 0; -- Waiting for a backup would hold up every other query. A later pass tries again.
END
$$;
-- +goose StatementEnd

CREATE TABLE taskwire.set_aside (
    stream     text NOT NULL,
    stream_seq bigint NOT NULL,
    stored_at  timestamptz NOT NULL,
    subject    text NOT NULL,
    reason     text NOT NULL,
    size       integer NOT NULL,
    body       bytea NOT NULL,
    PRIMARY KEY (stream, stream_seq, stored_at)
);

-- The public views. A column may be added at the end, and none may change.

CREATE VIEW taskwire.tasks AS
SELECT id, cluster, namespace, task->>'apiVersion' AS api_version, kind, name,
       task->>'externalId' AS external_id, task->'parent'->>'name' AS parent_name, user_name, attempt, state,
       cause_code, cause->>'fault' AS cause_fault, cause->>'summary' AS cause_summary, pods, restarts,
       created_at, started_at, finished_at, deleted_at,
       task->'parent'->>'kind' AS parent_kind, cause
FROM taskwire.task_records;

CREATE VIEW taskwire.pods AS
SELECT uid, task_id, cluster, namespace, name, rank, node, state, requests,
       exit_code, cause_code, restarts, created_at, scheduled_at, started_at, finished_at, deleted_at,
       attempt, cause->>'fault' AS cause_fault, cause->>'summary' AS cause_summary, cause
FROM taskwire.pod_records;

CREATE VIEW taskwire.nodes AS
SELECT cluster, name, uid, ready, cordoned,
       CASE WHEN deleted_at IS NOT NULL THEN 'deleted'
            WHEN NOT ready THEN 'notready'
            WHEN cordoned THEN 'cordoned'
            ELSE 'ready' END AS state,
       cause_code, node->'allocatable' AS allocatable, created_at, deleted_at,
       node->>'zone' AS zone, node->>'group' AS group_name, node->'accelerators' AS accelerators,
       cause->>'summary' AS cause_summary, cause
FROM taskwire.node_records;

CREATE VIEW taskwire.events AS
SELECT id, stream_seq, type, cluster, namespace, name, task_id, time, data::jsonb, object_uid, stream, stored_at
FROM taskwire.event_log;

CREATE VIEW taskwire.alerts AS
SELECT id, cluster, namespace, task_id, alert->>'rule' AS rule, alert->>'severity' AS severity,
       alert->>'title' AS title, state, pods, cause_code, opened_at, resolved_at,
       alert->>'resolution' AS resolution, alert->>'name' AS name, cause
FROM taskwire.alert_records;
