-- +goose Up

-- Usage now also has the accelerator's model, the labels and the task, and counts
-- interruptions. 0002_usage.sql explains the steps, and 0004_losses.sql the losses.

-- A pod's labels are its own and its task's together.
ALTER TABLE taskwire.pod_records ADD COLUMN model text, ADD COLUMN labels jsonb;

-- These say whose interruption it was. It counts in usage once it has a kind.
ALTER TABLE taskwire.interruption_records
    ADD COLUMN user_name text, ADD COLUMN kind text, ADD COLUMN model text, ADD COLUMN labels jsonb;

-- Every row has the model, because the price goes by it. Labels and tasks can make far
-- more rows, so only some grains have them:
--
--   grain   widths             owner  cause  labels  task
--   all     second             yes    yes    yes     yes
--   all     hour, day          yes    yes    yes
--   owner   hour, day          yes
--   cause   hour, day                 yes
--   labels  day                yes           yes
--   task    day                yes    yes    yes     yes
--
-- Retention makes the last kind out of the seconds that it removes. So each of a task's
-- steps is either in a second or in such a day, and never in both.
ALTER TABLE taskwire.usage_steps
    ADD COLUMN model text COLLATE "C" NOT NULL DEFAULT '',
    ADD COLUMN labels jsonb,
    -- It stands for the labels in the key, which they could be too long for. It is 0 for none.
    ADD COLUMN labels_hash bigint NOT NULL DEFAULT 0,
    ADD COLUMN task_id text COLLATE "C" NOT NULL DEFAULT '',
    -- How many interruptions began in the row's time.
    ADD COLUMN interruptions bigint NOT NULL DEFAULT 0,
    DROP CONSTRAINT usage_steps_pkey,
    ADD CONSTRAINT usage_steps_pkey PRIMARY KEY (
        grain, start, namespace, cluster, user_name, kind, lost_code, lost_fault, model, labels_hash, task_id, width);
CREATE INDEX usage_seconds_by_task ON taskwire.usage_seconds (task_id, start);
CREATE INDEX usage_days_by_task ON taskwire.usage_days (task_id, start) WHERE grain = 'task';

-- A summary of all the pods that a task has had. It gives the task's wait, and finds the
-- largest tasks of a window without summing the steps of all. Times are Unix seconds.
CREATE TABLE taskwire.task_usage (
    task_id    text NOT NULL,
    namespace  text NOT NULL,
    -- These are of the pods that were written last. The flag is set if others had another
    -- cluster, user or kind.
    cluster    text,
    user_name  text,
    kind       text,
    model      text NOT NULL,
    labels     jsonb,
    has_several_owners boolean NOT NULL,
    -- When the task was created, when its first pod was scheduled, and when its last one ended.
    created_at bigint NOT NULL,
    started_at bigint,
    ended_at   bigint,
    live_pods  bigint NOT NULL,
    is_live    boolean NOT NULL GENERATED ALWAYS AS (live_pods > 0) STORED,
    -- What its scheduled pods requested, in thousandths, and that times the seconds for which each held it.
    gpu bigint NOT NULL, cpu bigint NOT NULL, gpu_time numeric NOT NULL, cpu_time numeric NOT NULL,
    -- The tasks are spread evenly over 64 shards, so some of those are a fair sample.
    shard      integer NOT NULL GENERATED ALWAYS AS (hashtext(task_id) & 63) STORED,
    PRIMARY KEY (task_id, namespace)
);
CREATE INDEX task_usage_by_size ON taskwire.task_usage (is_live, gpu_time, cpu_time, created_at, ended_at, namespace);
CREATE INDEX task_usage_by_namespace_and_size ON taskwire.task_usage
    (namespace, gpu_time, cpu_time, created_at, ended_at) WHERE NOT is_live;
-- These two hold all that a report reads of a wait, since a sample would touch every page of the table.
CREATE INDEX task_usage_by_start ON taskwire.task_usage (shard, started_at)
    INCLUDE (namespace, created_at, cluster, user_name, kind, model, labels);
CREATE INDEX task_usage_by_namespace ON taskwire.task_usage (namespace, shard, started_at)
    INCLUDE (created_at, cluster, user_name, kind, model, labels) WHERE started_at IS NOT NULL;

-- What each node has when all of it works, in thousandths. The rows are kept as long as usage.
CREATE TABLE taskwire.node_capacities (
    cluster    text NOT NULL,
    name       text NOT NULL,
    uid        text NOT NULL,
    model      text NOT NULL,
    gpu        bigint NOT NULL,
    cpu        bigint NOT NULL,
    -- An older watcher counted the units of a resource, which may be shares of a device.
    gpu_is_estimate boolean NOT NULL,
    created_at timestamptz NOT NULL,
    deleted_at timestamptz,
    stamp      bigint NOT NULL,
    PRIMARY KEY (name, cluster, uid)
);

-- The midnight from which node_capacities has every node. Retention removed earlier ones before this table was there.
ALTER TABLE taskwire.usage_horizon ADD COLUMN capacity_from bigint NOT NULL DEFAULT taskwire.seconds('epoch');

ALTER TYPE taskwire.usage_change
    ADD ATTRIBUTE task_id text,
    ADD ATTRIBUTE model text,
    ADD ATTRIBUTE labels jsonb,
    -- It is 1 for the change that counts an interruption, whose time is ended_at. For a pod it is 0.
    ADD ATTRIBUTE interruptions integer;

-- Adds changes to usage_steps. A transfer moves hours to its cause from those that have
-- none, or back if its sign is negative, and so leaves the totals as they are.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION taskwire.add_usage(changes taskwire.usage_change[], transfers taskwire.usage_change[])
RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    changes := changes || transfers || ARRAY(
        SELECT (-sign, cluster, namespace, user_name, kind, NULL, NULL, milli_gpus, milli_cpus,
            created_at, scheduled_at, ended_at, NULL, NULL, task_id, model, labels, 0)::taskwire.usage_change
        FROM unnest(transfers));
    IF cardinality(changes) = 0 THEN
        RETURN;
    END IF;

    WITH steps AS (
        SELECT at, cluster,
            coalesce(namespace, '') AS namespace, coalesce(user_name, '') AS user_name, coalesce(kind, '') AS kind,
            coalesce(lost_code, '') AS code, coalesce(lost_fault, '') AS fault,
            coalesce(model, '') AS model, labels, coalesce(task_id, '') AS task_id,
            (lost_code IS NOT NULL)::integer AS lost,
            sum(sign * holds * milli_gpus)::bigint AS gpu,
            sum(sign * holds * milli_cpus)::bigint AS cpu,
            sum(sign * waits) AS waiting,
            sum(sign * ends * interruptions) AS interruptions
        FROM unnest(changes), LATERAL (VALUES
            (taskwire.seconds(least(created_at, scheduled_at, ended_at)), -1, 0, 0),
            (taskwire.seconds(least(scheduled_at, ended_at)), 1, -1, 0),
            (taskwire.seconds(ended_at), 0, 1, 1)) step (at, waits, holds, ends)
        GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
    ), hashed_steps AS MATERIALIZED (
        SELECT *, coalesce(hashtextextended(labels::text, 0), 0) AS labels_hash
        FROM steps
        WHERE (gpu, cpu, waiting, interruptions) <> (0, 0, 0, 0)
    )
    INSERT INTO taskwire.usage_steps AS total (
        width, grain, start, cluster, model, namespace, user_name, kind, lost_code, lost_fault,
        labels_hash, labels, task_id,
        gpu, cpu, lost_gpu, lost_cpu, waiting,
        gpu_time, cpu_time, lost_gpu_time, lost_cpu_time, waiting_time, interruptions)
    SELECT width, grain, at - at % width, cluster, model,
        CASE WHEN has_owner THEN namespace ELSE '' END,
        CASE WHEN has_owner THEN user_name ELSE '' END,
        CASE WHEN has_owner THEN kind ELSE '' END,
        CASE WHEN has_cause THEN code ELSE '' END,
        CASE WHEN has_cause THEN fault ELSE '' END,
        CASE WHEN has_labels THEN labels_hash ELSE 0 END,
        CASE WHEN has_labels THEN labels END,
        CASE WHEN width = 1 THEN task_id ELSE '' END,
        sum(gpu), sum(cpu), sum(lost * gpu), sum(lost * cpu), sum(waiting),
        sum(at % width * gpu), sum(at % width * cpu),
        sum(at % width * lost * gpu), sum(at % width * lost * cpu),
        sum(at % width * waiting),
        sum(interruptions)
    FROM hashed_steps, (VALUES
        (1, 'all', true, true, true),
        (3600, 'all', true, true, true),
        (3600, 'owner', true, false, false),
        (3600, 'cause', false, true, false),
        (86400, 'all', true, true, true),
        (86400, 'owner', true, false, false),
        (86400, 'cause', false, true, false),
        (86400, 'labels', true, false, true)) levels (width, grain, has_owner, has_cause, has_labels)
    WHERE width <> 3600 OR at < taskwire.seconds('infinity')
    GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13
    ON CONFLICT ON CONSTRAINT usage_steps_pkey DO UPDATE SET
        gpu = total.gpu + excluded.gpu, gpu_time = total.gpu_time + excluded.gpu_time,
        cpu = total.cpu + excluded.cpu, cpu_time = total.cpu_time + excluded.cpu_time,
        lost_gpu = total.lost_gpu + excluded.lost_gpu, lost_gpu_time = total.lost_gpu_time + excluded.lost_gpu_time,
        lost_cpu = total.lost_cpu + excluded.lost_cpu, lost_cpu_time = total.lost_cpu_time + excluded.lost_cpu_time,
        waiting = total.waiting + excluded.waiting, waiting_time = total.waiting_time + excluded.waiting_time,
        interruptions = total.interruptions + excluded.interruptions;
END
$$;
-- +goose StatementEnd

-- Adds changes of pods to task_usage.
-- +goose StatementBegin
CREATE FUNCTION taskwire.add_task_usage(changes taskwire.usage_change[]) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
BEGIN
    WITH pods AS (
        -- Most events of a pod change none of this, and cancel out here.
        SELECT task_id, coalesce(namespace, '') AS namespace,
            cluster, coalesce(user_name, '') AS user_name, coalesce(kind, '') AS kind, model, labels,
            milli_gpus, milli_cpus,
            taskwire.seconds(least(created_at, scheduled_at, ended_at)) AS created,
            CASE WHEN scheduled_at IS NOT NULL THEN taskwire.seconds(least(scheduled_at, ended_at)) END AS scheduled,
            taskwire.seconds(ended_at) AS ended,
            ended_at = 'infinity' AS is_live,
            sum(sign) AS sign
        FROM unnest(changes)
        WHERE task_id IS NOT NULL
        GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13
        HAVING sum(sign) <> 0
    )
    INSERT INTO taskwire.task_usage AS old (
        task_id, namespace, cluster, user_name, kind, model, labels, has_several_owners,
        created_at, started_at, ended_at, live_pods, gpu, cpu, gpu_time, cpu_time)
    SELECT task_id, namespace,
        max(cluster) FILTER (WHERE sign > 0),
        max(user_name) FILTER (WHERE sign > 0),
        max(kind) FILTER (WHERE sign > 0),
        coalesce(max(model) FILTER (WHERE sign > 0), ''),
        -- Labels that might not fit in an index are left out. The task's wait then counts as having none.
        (max(labels::text) FILTER (WHERE sign > 0 AND pg_column_size(labels) <= 1000))::jsonb,
        (min(cluster), min(user_name), min(kind)) <> (max(cluster), max(user_name), max(kind)),
        -- A queue can hold a task back before it has pods. A service's first pods may be long gone.
        least(min(created), (
            SELECT taskwire.seconds(created_at)
            FROM taskwire.task_records t
            WHERE t.id = pods.task_id AND created_at IS NOT NULL AND task->'longRunning' IS NULL)),
        min(scheduled),
        max(ended) FILTER (WHERE NOT is_live),
        sum(sign * is_live::integer),
        coalesce(sum(sign * milli_gpus) FILTER (WHERE scheduled IS NOT NULL), 0),
        coalesce(sum(sign * milli_cpus) FILTER (WHERE scheduled IS NOT NULL), 0),
        coalesce(sum(sign * milli_gpus::numeric * (ended - scheduled)), 0),
        coalesce(sum(sign * milli_cpus::numeric * (ended - scheduled)), 0)
    FROM pods
    GROUP BY task_id, namespace
    ON CONFLICT (task_id, namespace) DO UPDATE SET
        cluster = coalesce(excluded.cluster, old.cluster),
        user_name = coalesce(excluded.user_name, old.user_name),
        kind = coalesce(excluded.kind, old.kind),
        model = coalesce(nullif(excluded.model, ''), old.model),
        labels = coalesce(excluded.labels, old.labels),
        has_several_owners = old.has_several_owners OR excluded.has_several_owners OR coalesce(
            (old.cluster, old.user_name, old.kind) <> (excluded.cluster, excluded.user_name, excluded.kind), false),
        created_at = least(old.created_at, excluded.created_at),
        started_at = least(old.started_at, excluded.started_at),
        ended_at = greatest(old.ended_at, excluded.ended_at),
        live_pods = old.live_pods + excluded.live_pods,
        gpu = old.gpu + excluded.gpu, gpu_time = old.gpu_time + excluded.gpu_time,
        cpu = old.cpu + excluded.cpu, cpu_time = old.cpu_time + excluded.cpu_time;
END
$$;
-- +goose StatementEnd

-- Adds changes of pods to usage, each with the part of its hours that was lost. Its plans
-- are kept, so they must use the indexes even while the tables are small.
-- +goose StatementBegin
CREATE FUNCTION taskwire.add_pod_usage(changes taskwire.usage_change[]) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    not_lost  taskwire.usage_change[];
    lost_runs taskwire.usage_change[];
BEGIN
    IF cardinality(changes) = 0 THEN
        RETURN;
    END IF;

    -- A lost pod gives back what came before lost_from.
    not_lost := ARRAY(
        SELECT (-sign, cluster, namespace, user_name, kind, lost_code, lost_fault, milli_gpus, milli_cpus,
            created_at, scheduled_at, least(lost_from, ended_at), NULL, NULL,
            task_id, model, labels, 0)::taskwire.usage_change
        FROM unnest(changes) WHERE lost_code IS NOT NULL AND lost_from > scheduled_at);

    -- A pod's lost runs follow a change of its owner, its requests or its times. Any
    -- other change cancels out here, and reads no run.
    lost_runs := ARRAY(
        SELECT (sign, cluster, namespace, user_name, kind, run.lost_code, run.lost_fault, milli_gpus, milli_cpus,
            NULL, greatest(run.lost_from, scheduled_at), least(run.restarted_at, ended_at), NULL, NULL,
            task_id, model, labels, 0)::taskwire.usage_change
        FROM (
            SELECT restarted_uid, cluster, namespace, user_name, kind, task_id, model, labels,
                milli_gpus, milli_cpus, scheduled_at, ended_at,
                sum(sign) AS sign
            FROM unnest(changes)
            WHERE restarted_uid IS NOT NULL AND scheduled_at IS NOT NULL
            GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12
            HAVING sum(sign) <> 0
        ) pod
        CROSS JOIN LATERAL (
            SELECT * FROM taskwire.container_runs WHERE pod_uid = restarted_uid AND lost_code IS NOT NULL OFFSET 0
        ) run);

    PERFORM taskwire.add_usage(changes, not_lost || lost_runs);
    PERFORM taskwire.add_task_usage(changes);
END
$$;
-- +goose StatementEnd

-- Adds the difference that a statement made to pod_records, whichever statement it was.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION taskwire.roll_up() RETURNS trigger
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    settled timestamptz := (SELECT horizon FROM taskwire.usage_horizon);
    changes taskwire.usage_change[];
BEGIN
    changes := ARRAY(
        SELECT (1, cluster, namespace, user_name, kind, lost_code, lost_fault, milli_gpus, milli_cpus,
            created_at, scheduled_at, ended_at, lost_from, CASE WHEN restarts > 0 THEN uid END,
            task_id, model, labels, 0)::taskwire.usage_change
        FROM after WHERE ended_at >= settled);
    IF TG_OP = 'UPDATE' THEN
        changes := changes || ARRAY(
            SELECT (-1, cluster, namespace, user_name, kind, lost_code, lost_fault, milli_gpus, milli_cpus,
                created_at, scheduled_at, ended_at, lost_from, CASE WHEN restarts > 0 THEN uid END,
                task_id, model, labels, 0)::taskwire.usage_change
            FROM before WHERE ended_at >= settled);
    END IF;
    PERFORM taskwire.add_pod_usage(changes);
    RETURN NULL;
END
$$;
-- +goose StatementEnd

-- Adds the difference that a statement made to the losses in container_runs. It counts
-- the runs of the same pods as roll_up does, so that either can undo the other's work.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION taskwire.roll_up_runs() RETURNS trigger
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    settled timestamptz := (SELECT horizon FROM taskwire.usage_horizon);
BEGIN
    PERFORM taskwire.add_usage('{}', ARRAY(
        SELECT (sign, cluster, namespace, user_name, kind, run.lost_code, run.lost_fault, milli_gpus, milli_cpus,
            NULL, greatest(run.lost_from, scheduled_at), least(run.restarted_at, ended_at), NULL, NULL,
            task_id, model, labels, 0)::taskwire.usage_change
        FROM (SELECT 1 AS sign, * FROM after UNION ALL SELECT -1, * FROM before) run
        CROSS JOIN LATERAL (SELECT * FROM taskwire.pod_records WHERE uid = run.pod_uid OFFSET 0) pod
        WHERE run.lost_code IS NOT NULL AND restarts > 0 AND scheduled_at IS NOT NULL AND ended_at >= settled));
    RETURN NULL;
END
$$;
-- +goose StatementEnd

-- Adds the difference that a statement made to interruption_records.
-- +goose StatementBegin
CREATE FUNCTION taskwire.roll_up_interruptions() RETURNS trigger
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    PERFORM taskwire.add_usage(ARRAY(
        SELECT (sign, cluster, namespace, user_name, kind, cause_code, cause_fault, 0, 0,
            NULL, NULL, interrupted_at, NULL, NULL, task_id, model, labels, 1)::taskwire.usage_change
        FROM (SELECT 1 AS sign, * FROM after UNION ALL SELECT -1, * FROM before) interruption
        WHERE kind IS NOT NULL), '{}');
    RETURN NULL;
END
$$;
-- +goose StatementEnd

-- An interruption is inserted with no kind, and is deleted with its task, whose usage stays.
CREATE TRIGGER roll_up_updates AFTER UPDATE ON taskwire.interruption_records
    REFERENCING OLD TABLE AS before NEW TABLE AS after
    FOR EACH STATEMENT EXECUTE FUNCTION taskwire.roll_up_interruptions();

-- Gives an interruption its owner, and so counts it. That is the owner of one of the pods
-- that were there at the time. One with accelerators comes first, since a launcher has no
-- model, and then the root cause. If no pod is on record, the task's own record serves.
-- +goose StatementBegin
CREATE FUNCTION taskwire.count_interruptions(task_ids text[], numbers integer[]) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
BEGIN
    UPDATE taskwire.interruption_records i
    SET (user_name, kind, model, labels) = (
        SELECT user_name, coalesce(kind, ''), model, labels
        FROM (
            SELECT 1 AS preference, milli_gpus, user_name, kind, model, labels
            FROM taskwire.pod_records
            WHERE uid = i.pod_uid
            UNION ALL
            (
                SELECT 2, milli_gpus, user_name, kind, model, labels
                FROM taskwire.pod_records
                WHERE task_id = i.task_id AND ended_at >= i.interrupted_at AND scheduled_at <= i.interrupted_at
                ORDER BY ended_at
                LIMIT 10
            )
            UNION ALL
            SELECT 3, 0, user_name, kind, NULL, task->'labels'
            FROM taskwire.task_records
            WHERE id = i.task_id
        ) owners
        ORDER BY milli_gpus > 0 DESC, preference, model
        LIMIT 1)
    FROM unnest(task_ids, numbers) AS given (task_id, number)
    WHERE i.task_id = given.task_id AND i.number = given.number AND i.kind IS NULL;
END
$$;
-- +goose StatementEnd

-- Returns the model of the accelerators that a pod requested, as the record of its node has
-- it. Of several nodes with that name it takes the last that was there when the pod came.
CREATE FUNCTION taskwire.model_on_node(pod_cluster text, pod_node text, came_at timestamptz, requests jsonb)
RETURNS text LANGUAGE sql STABLE
RETURN (
    SELECT left(accelerator->>'model', 253)
    FROM (
        SELECT node
        FROM taskwire.node_records
        WHERE name = pod_node AND cluster = pod_cluster AND coalesce(created_at <= came_at, true)
        ORDER BY created_at DESC NULLS LAST
        LIMIT 1
    ) host, jsonb_path_query(node, '$.accelerators[*]') accelerator
    WHERE requests ? (accelerator->>'resource') AND accelerator->>'model' <> ''
    LIMIT 1);

-- The rest of this file upgrades what is stored. No total changes.

UPDATE taskwire.usage_horizon SET capacity_from = exact_from;

INSERT INTO taskwire.node_capacities
SELECT cluster, name, uid, coalesce(model, ''),
    1000 * least(greatest(coalesce(units, 0), 0), 100000),
    1000 * least(greatest(coalesce((node#>>'{allocatable,cpu}')::numeric, 0), 0), 100000),
    true, coalesce(created_at, to_timestamp(stamp / 1e9)), deleted_at, stamp
FROM taskwire.node_records, LATERAL (
    SELECT left(max(accelerator->>'model'), 253) AS model, sum((accelerator->>'count')::numeric) AS units
    FROM jsonb_path_query(node, '$.accelerators[*]') accelerator
    WHERE accelerator->>'resource' NOT LIKE '%sgx%' -- An older watcher took these bytes for devices.
) accelerators;

-- First the new kinds of row get all the old usage, with no model, no labels and no task.
-- A task's steps are the days before exact_from, the seconds from then on, and the end of time.
DELETE FROM taskwire.usage_seconds WHERE start < (SELECT exact_from FROM taskwire.usage_horizon);
INSERT INTO taskwire.usage_steps
SELECT new_width, new_grain, start, cluster, namespace, user_name, kind, lost_code, lost_fault,
    gpu, cpu, lost_gpu, lost_cpu, waiting, gpu_time, cpu_time, lost_gpu_time, lost_cpu_time, waiting_time
FROM taskwire.usage_days, taskwire.usage_horizon, LATERAL (VALUES
    (86400, 'labels', grain = 'owner'),
    (86400, 'task', grain = 'all' AND start < exact_from),
    (1, 'all', grain = 'all' AND start = taskwire.seconds('infinity'))) copies (new_width, new_grain, is_wanted)
WHERE is_wanted;

-- Then the usage of each pod that is still on record moves to its model, labels and task.
ALTER TABLE taskwire.pod_records DISABLE TRIGGER roll_up_updates;
UPDATE taskwire.pod_records p
SET model = found.model, labels = found.labels
FROM (
    SELECT uid,
        CASE WHEN milli_gpus > 0 THEN
            taskwire.model_on_node(pod.cluster, node, greatest(pod.created_at, scheduled_at), requests)
        END AS model,
        nullif(coalesce(pod.pod::jsonb->'labels', '{}') || coalesce(task.task->'labels', '{}'), '{}') AS labels
    FROM taskwire.pod_records pod
    LEFT JOIN taskwire.task_records task ON task.id = pod.task_id
    OFFSET 0
) found
WHERE p.uid = found.uid AND (found.model IS NOT NULL OR found.labels IS NOT NULL);
ALTER TABLE taskwire.pod_records ENABLE TRIGGER roll_up_updates;

-- The pods go in batches, because an array of all could be too large.
-- +goose StatementBegin
DO $$
DECLARE
    pod     taskwire.pod_records;
    change  taskwire.usage_change;
    changes taskwire.usage_change[] := '{}';
BEGIN
    FOR pod IN
        SELECT * FROM taskwire.pod_records WHERE ended_at >= (SELECT horizon FROM taskwire.usage_horizon)
    LOOP
        change := (-1, pod.cluster, pod.namespace, pod.user_name, pod.kind, pod.lost_code, pod.lost_fault,
            pod.milli_gpus, pod.milli_cpus, pod.created_at, pod.scheduled_at, pod.ended_at, pod.lost_from,
            CASE WHEN pod.restarts > 0 THEN pod.uid END, NULL, NULL, NULL, 0)::taskwire.usage_change;
        changes := array_append(changes, change);

        change.sign := 1;
        change.task_id := pod.task_id;
        change.model := pod.model;
        change.labels := pod.labels;
        changes := array_append(changes, change);

        IF cardinality(changes) >= 20000 THEN
            PERFORM taskwire.add_pod_usage(changes);
            changes := '{}';
        END IF;
    END LOOP;
    PERFORM taskwire.add_pod_usage(changes);
END
$$;
-- +goose StatementEnd

-- Queries would otherwise read the rows that this has emptied.
DELETE FROM taskwire.usage_steps
WHERE (gpu, cpu, lost_gpu, lost_cpu, waiting) = (0, 0, 0, 0, 0)
    AND (gpu_time, cpu_time, lost_gpu_time, lost_cpu_time, waiting_time) = (0, 0, 0, 0, 0);

SELECT taskwire.count_interruptions(array_agg(task_id), array_agg(number)) FROM taskwire.interruption_records;

ANALYZE taskwire.usage_steps, taskwire.task_usage;
