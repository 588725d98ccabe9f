-- A gang of 64 pods that was interrupted 1,000 times, once every half hour, and then failed for good. Its id is that
-- of task number -1. This runs after records.sql and events.sql, whose functions and partitions it uses.

-- runs has a row for each run of the gang. Each ends by a failure of rank 0.
CREATE TEMPORARY TABLE runs AS
SELECT run, task_id, root_uid, started, failed,
    sample('task.failed')->'cause' || jsonb_build_object('pod', 'pretrain-0', 'at', failed) AS cause
FROM generate_series(1, 1001) run,
    LATERAL (
        SELECT md5('-1')::uuid::text AS task_id,
            md5(run || '-0')::uuid::text AS root_uid,
            date_trunc('second', now()) - interval '30 minutes' * (1002 - run) AS started
    ) began,
    LATERAL (SELECT started + interval '29 minutes' AS failed) ended;

INSERT INTO taskwire.task_records (
    id, cluster, namespace, kind, name, attempt, state, cause_code,
    created_at, started_at, finished_at, listed_at,
    task,
    cause, stamp, placeholder, terms, pods
)
SELECT task_id, 'prod', 'team-0', 'JobSet', 'pretrain', 1, 'failed', 'oom_killed',
    created, created, failed, created,
    sample('task.failed')->'task' || jsonb_build_object(
        'name', 'pretrain',
        'interruptionCount', run - 1,
        'firstFailure', jsonb_build_object('uid', root_uid, 'pod', 'pretrain-0', 'at', failed)
    ),
    cause, 0, false, 'pretrain', 64 * run
FROM runs, (SELECT min(started) AS created FROM runs) first_run
WHERE run = 1001;

INSERT INTO taskwire.interruption_records (
    task_id, number, attempt, cluster, namespace, cause_code, cause_fault, pod_uid, container,
    cause_at, interrupted_at, resumed_at,
    interruption,
    stamp
)
SELECT task_id, run, 1, 'prod', 'team-0', 'oom_killed', 'user', root_uid, 'trainer',
    failed, failed, resumed,
    json_build_object('number', run, 'cause', cause, 'podUid', root_uid, 'at', failed, 'resumedAt', resumed),
    0
FROM runs, LATERAL (SELECT failed + interval '1 minute' AS resumed) next_run
WHERE run <= 1000;

-- Every pod fails. Each run is placed on other nodes than the last.
INSERT INTO taskwire.pod_records (
    uid, task_id, attempt, cluster, namespace, name, rank,
    node,
    state, cause_code, cause_fault, restarts,
    created_at, scheduled_at, started_at, finished_at, deleted_at, down_at,
    stamp, kind, long_running, milli_gpus, milli_cpus,
    pod,
    cause
)
SELECT md5(run || '-' || rank)::uuid::text, task_id, 1, 'prod', 'team-0', 'pretrain-' || rank, rank,
    'gpu-' || $NODES / 100 + (run * 7 + rank) % ($NODES * 99 / 100),
    'failed', 'oom_killed', 'user', 0,
    started, started, started, failed, failed, failed,
    0, 'JobSet', false, 8000, 8000,
    (SELECT (sample('pod.deleted')->'pod')::json),
    cause
FROM runs, generate_series(0, 63) rank;

-- Each pod has a warning, a failure and four routine events, which are kept for a week. Rank 0 also has its last lines.
INSERT INTO taskwire.event_log (
    id, tier, stream, stream_seq, stored_at,
    type, subject, cluster, namespace, name, task_id, object_uid, time,
    data
)
SELECT md5(uid || type), tier, 'bench', nextval('stream_sequence'), time,
    'taskwire.' || type, namespace || '/' || name, cluster, namespace, name, task_id, uid, time,
    data
FROM taskwire.pod_records,
    (VALUES
        ('pod.created', 'routine', false, sample('pod.created')::json),
        ('pod.scheduled', 'routine', false, sample('pod.scheduled')::json),
        ('pod.running', 'routine', false, sample('pod.running')::json),
        ('event.warning', 'trouble', true, sample('event.warning')::json),
        ('pod.failed', 'trouble', true, sample('pod.failed')::json),
        ('pod.deleted', 'routine', true, sample('pod.deleted')::json),
        ('log.captured', 'trouble', true, json_build_object('log', json_build_object(
            'container', 'trainer',
            'lines', array_fill('step 18200 | loss 2.0113 | lr 2.9e-04 | 41,203 tokens/s'::text, ARRAY[50])
        )))
    ) templates (type, tier, is_at_end, data),
    LATERAL (SELECT CASE WHEN is_at_end THEN finished_at ELSE created_at END AS time) dated
WHERE task_id = md5('-1')::uuid::text
    AND (tier <> 'routine' OR time > now() - interval '7 days')
    AND (type <> 'log.captured' OR rank = 0);
