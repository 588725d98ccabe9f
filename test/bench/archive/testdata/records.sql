-- Ninety days of tasks, with their pods and alerts, on $NODES nodes. load_test.go fills in the sizes.
-- Tasks are numbered from the newest to the oldest. Task 0 is special: it has 1,000 pods, and it failed.

-- pick is a repeatable random number below choices, for task n. Each property of a task has a salt of its own.
CREATE FUNCTION pick(n integer, salt integer, choices integer) RETURNS integer IMMUTABLE
RETURN (hashint8(n::bigint * 64 + salt) & 2147483647) % choices;

-- sample is the data of one real event of a type, such as 'pod.failed'. The stored documents start from these.
CREATE FUNCTION sample(wanted text) RETURNS jsonb STABLE
RETURN (SELECT data FROM samples WHERE type = 'taskwire.' || wanted);

-- plan has a row for each task. The statements below, and events.sql, make their rows from it.
CREATE UNLOGGED TABLE plan AS
SELECT *,
    CASE
        WHEN finished IS NULL THEN CASE WHEN pick(n, 1, 8) = 0 THEN 'pending' ELSE 'running' END
        WHEN n = 0 OR pick(n, 1, 100) < 8 THEN 'failed'
        WHEN pick(n, 1, 100) < 12 THEN 'stopped'
        ELSE 'succeeded'
    END AS state
FROM (
    SELECT n,
        md5(n::text)::uuid::text AS id,
        team,
        CASE WHEN team < 45 THEN 'prod' ELSE 'dev' END AS cluster,
        'team-' || team AS namespace,
        'user-' || team * 2 + pick(n, 3, 2) AS user_name,
        CASE WHEN is_service THEN 'Deployment' WHEN pick(n, 4, 4) = 0 THEN 'PyTorchJob' ELSE 'Job' END AS kind,
        (ARRAY['train-resnet-', 'train-llm-', 'etl-clicks-', 'eval-bleu-', 'export-'])[1 + pick(n, 5, 5)] || n AS name,
        CASE
            WHEN n = 0 THEN 1000
            WHEN pick(n, 6, 100) < 80 THEN 1
            WHEN pick(n, 6, 100) < 95 THEN 4
            ELSE 8
        END AS pods,
        (ARRAY['exit_code', 'oom_killed', 'exit_code', 'preempted', 'node_lost', 'evicted'])[1 + pick(n, 7, 6)] AS code,
        created,
        CASE WHEN NOT is_service AND created + duration < now() THEN created + duration END AS finished
    FROM generate_series($TASKS - 1, 0, -1) n,
        LATERAL (
            SELECT
                -- The lesser of two picks favours low numbers, so some teams have many more tasks than others.
                least(pick(n, 2, 50), pick(n, 8, 50)) AS team,
                n > 0 AND pick(n, 9, 200) = 0 AS is_service,
                date_trunc(
                    'second',
                    now() - CASE WHEN n = 0 THEN interval '1 day' ELSE interval '89 days' * (n::float8 / $TASKS) END
                ) AS created,
                -- Runs take from 2 minutes to 17 hours, and most are short.
                interval '2 minutes' * (1 << least(pick(n, 10, 10), pick(n, 11, 10))) AS duration
        ) picked
) tasks;

INSERT INTO taskwire.task_records (
    id, cluster, namespace, kind, name, user_name, attempt, state,
    cause_code,
    created_at, started_at, finished_at, deleted_at, listed_at,
    task,
    cause,
    stamp, placeholder,
    terms,
    pods
)
SELECT id, cluster, namespace, kind, name, user_name, 1, state,
    CASE WHEN state = 'failed' THEN code END,
    created, created, finished, finished, created,
    (SELECT sample('task.deleted')->'task')
        || jsonb_build_object('state', state)
        || jsonb_build_object('id', id, 'name', name, 'kind', kind, 'user', user_name),
    CASE WHEN state = 'failed' THEN
        (SELECT sample('task.failed')->'cause') || jsonb_build_object(
            'code', code, 'pod', name || '-0', 'rank', pick(n, 14, 8), 'at', finished,
            -- One node in a hundred is bad, and gets a tenth of the failures.
            'node', 'gpu-' || CASE WHEN pick(n, 15, 10) = 0 THEN 100 * pick(n, 16, $NODES / 100) + 99
                ELSE pick(n, 12, $NODES) END
        )
    END,
    0, false,
    -- The search terms are the words of the names and of the cause, and then the labels.
    (
        translate(
            lower(concat_ws(
                ' ', name, namespace, kind, user_name, id,
                CASE WHEN state = 'failed' THEN replace(code, '_', '') END,
                CASE WHEN state = 'failed' THEN code || ' container trainer ran out of memory limit 64gi' END
            )),
            '-_', '  '
        )
        || ' =team =team=' || namespace
        || ' =app.kubernetes.io/name =app.kubernetes.io/name=trainer'
    )::tsvector,
    pods
FROM plan;

INSERT INTO taskwire.pod_records (
    uid, task_id, attempt, cluster, namespace, name, rank,
    node,
    state,
    cause_code,
    cause_fault,
    restarts,
    created_at, scheduled_at, started_at, finished_at, deleted_at,
    stamp, user_name, kind, long_running, milli_gpus, milli_cpus,
    model,
    labels,
    pod,
    cause
)
SELECT md5(n || '/' || rank)::uuid::text, id, 1, cluster, namespace, name || '-' || rank, rank,
    -- The first hundredth of the nodes is the cluster "dev", and the rest are "prod".
    CASE WHEN state <> 'pending' THEN
        'gpu-' || CASE
            WHEN cluster = 'dev' THEN (pick(n, 12, $NODES) + rank) % ($NODES / 100)
            ELSE $NODES / 100 + (pick(n, 12, $NODES) + rank) % ($NODES * 99 / 100)
        END
    END,
    state,
    CASE WHEN state = 'failed' THEN code END,
    CASE WHEN state = 'failed' THEN
        CASE WHEN code IN ('exit_code', 'oom_killed') THEN 'user' ELSE 'infrastructure' END
    END,
    0,
    created, scheduled, scheduled, finished, finished,
    0, user_name, kind, kind = 'Deployment', 2000, 8000,
    CASE WHEN state <> 'pending' THEN (ARRAY['H100', 'A100', 'L4'])[1 + pick(n, 14, 3)] END,
    jsonb_build_object('team', namespace, 'app.kubernetes.io/name', 'trainer'),
    (SELECT (sample('pod.deleted')->'pod')::json),
    CASE WHEN state = 'failed' THEN (SELECT sample('task.failed')->'cause') END
FROM plan,
    generate_series(0, pods - 1) rank,
    LATERAL (
        SELECT CASE WHEN state <> 'pending' THEN created + interval '1 second' * pick(n, 13, 60) END AS scheduled
    ) scheduler;

-- Each failed task has an alert, which is resolved after an hour.
INSERT INTO taskwire.alert_records (
    id, cluster, namespace, task_id,
    state,
    pods, cause_code, opened_at,
    resolved_at,
    alert,
    cause,
    stamp
)
SELECT id, cluster, namespace, id,
    CASE WHEN finished > now() - interval '1 hour' THEN 'open' ELSE 'resolved' END,
    pods, code, finished,
    CASE WHEN finished <= now() - interval '1 hour' THEN finished + interval '1 hour' END,
    jsonb_build_object(
        'name', name,
        'rule', 'task-failed',
        'severity', 'warning',
        'title', kind || ' ' || name || ': Container trainer ran out of memory (limit 64Gi).'
    ),
    (SELECT sample('task.failed')->'cause'),
    0
FROM plan
WHERE state = 'failed';

INSERT INTO taskwire.node_records (
    cluster,
    name, uid, id, ready, cordoned,
    created_at,
    node,
    stamp
)
SELECT CASE WHEN n < $NODES / 100 THEN 'dev' ELSE 'prod' END,
    'gpu-' || n, 'node-' || n, md5(n::text), true, false,
    now() - interval '100 days' + interval '1 minute' * n,
    jsonb_build_object('name', 'gpu-' || n, 'uid', 'node-' || n) || '{
        "ready": true,
        "zone": "eu-west-1a",
        "group": "h100",
        "address": "10.4.2.17",
        "allocatable": {"cpu": 96, "memory": 1099511627776, "pods": 110, "nvidia.com/gpu": 8},
        "accelerators": [{"resource": "nvidia.com/gpu", "count": 8, "model": "H100"}]
    }',
    0
FROM generate_series(0, $NODES - 1) n;

INSERT INTO taskwire.node_capacities
SELECT cluster, name, uid, (ARRAY['H100', 'A100', 'L4'])[1 + pick(hashtext(name), 14, 3)], 8000, 96000, false,
    created_at, NULL, 0
FROM taskwire.node_records;

INSERT INTO taskwire.feeds VALUES ('prod', now()), ('dev', now());
