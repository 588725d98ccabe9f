-- +goose Up

-- Interruptions and checkpoints make it possible to lose only a part of a pod's
-- hours. losses.go decides which part, and to which cause, and writes that to the
-- columns below. The triggers here carry it into usage_steps. A pod's root_code and
-- root_fault can now be those of an interruption too.

-- Each checkpoint_seconds is how often the task saved its work when the failure was
-- first reported. It is NULL if the task did not say.
ALTER TABLE taskwire.interruption_records
    ADD COLUMN checkpoint_seconds bigint,
    -- When the task was stopped, if that came before it had resumed.
    ADD COLUMN task_stopped_at timestamptz;
ALTER TABLE taskwire.failed_attempts ADD COLUMN checkpoint_seconds bigint, ADD COLUMN failed_at timestamptz;
ALTER TABLE taskwire.pod_records
    ADD COLUMN checkpoint_seconds bigint,
    -- When the pod failed or was told to stop. It is NULL for one that runs on, or has succeeded.
    ADD COLUMN down_at timestamptz,
    -- The hours before this are not lost to lost_code. If it is NULL, all are.
    ADD COLUMN lost_from timestamptz;
CREATE INDEX pod_records_down ON taskwire.pod_records (task_id, down_at) WHERE down_at IS NOT NULL;

-- The runs of the containers that have crashed. Each start of a container begins a run.
CREATE TABLE taskwire.container_runs (
    pod_uid      text NOT NULL,
    container    text NOT NULL,
    run          integer NOT NULL,
    started_at   timestamptz,
    crashed_at   timestamptz,
    -- When the container's next run started.
    restarted_at timestamptz NOT NULL DEFAULT 'infinity',
    -- The pod's hours from lost_from until restarted_at are lost to this cause.
    lost_code    text,
    lost_fault   text,
    lost_from    timestamptz,
    PRIMARY KEY (pod_uid, container, run)
);
CREATE INDEX container_runs_by_restart ON taskwire.container_runs (pod_uid, restarted_at, container, run);

ALTER TYPE taskwire.usage_change
    ADD ATTRIBUTE lost_from timestamptz,
    -- The pod's UID, if it has had a restart and so may have lost runs.
    ADD ATTRIBUTE restarted_uid text;

-- Adds changes to usage_steps. A transfer moves hours to its cause from those that have
-- none, or back if its sign is negative, and so leaves the totals as they are.
-- +goose StatementBegin
CREATE FUNCTION taskwire.add_usage(changes taskwire.usage_change[], transfers taskwire.usage_change[]) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    changes := changes || transfers || ARRAY(
        SELECT (-sign, cluster, namespace, user_name, kind, NULL, NULL, milli_gpus, milli_cpus,
            created_at, scheduled_at, ended_at, NULL, NULL)::taskwire.usage_change
        FROM unnest(transfers));
    IF cardinality(changes) = 0 THEN
        RETURN;
    END IF;

    -- 0002_usage.sql explains the steps and their levels.
    WITH steps AS (
        SELECT at, cluster,
            coalesce(namespace, '') AS namespace, coalesce(user_name, '') AS user_name, coalesce(kind, '') AS kind,
            coalesce(lost_code, '') AS code, coalesce(lost_fault, '') AS fault,
            (lost_code IS NOT NULL)::integer AS lost,
            sum(sign * holds * milli_gpus)::bigint AS gpu,
            sum(sign * holds * milli_cpus)::bigint AS cpu,
            sum(sign * waits) AS waiting
        FROM unnest(changes), LATERAL (VALUES
            (taskwire.seconds(least(created_at, scheduled_at, ended_at)), -1, 0),
            (taskwire.seconds(least(scheduled_at, ended_at)), 1, -1),
            (taskwire.seconds(ended_at), 0, 1)) step (at, waits, holds)
        GROUP BY 1, 2, 3, 4, 5, 6, 7, 8
    )
    INSERT INTO taskwire.usage_steps AS total
    SELECT width, grain, at - at % width, cluster,
        CASE grain WHEN 'cause' THEN '' ELSE namespace END,
        CASE grain WHEN 'cause' THEN '' ELSE user_name END,
        CASE grain WHEN 'cause' THEN '' ELSE kind END,
        CASE grain WHEN 'owner' THEN '' ELSE code END,
        CASE grain WHEN 'owner' THEN '' ELSE fault END,
        sum(gpu), sum(cpu), sum(lost * gpu), sum(lost * cpu), sum(waiting),
        sum(at % width * gpu), sum(at % width * cpu),
        sum(at % width * lost * gpu), sum(at % width * lost * cpu),
        sum(at % width * waiting)
    FROM steps, (VALUES
        (1, 'all'),
        (3600, 'all'), (3600, 'owner'), (3600, 'cause'),
        (86400, 'all'), (86400, 'owner'), (86400, 'cause')) levels (width, grain)
    WHERE (gpu, cpu, waiting) <> (0, 0, 0) AND (width = 86400 OR at < taskwire.seconds('infinity'))
    GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9
    ON CONFLICT ON CONSTRAINT usage_steps_pkey DO UPDATE SET
        gpu = total.gpu + excluded.gpu, gpu_time = total.gpu_time + excluded.gpu_time,
        cpu = total.cpu + excluded.cpu, cpu_time = total.cpu_time + excluded.cpu_time,
        lost_gpu = total.lost_gpu + excluded.lost_gpu, lost_gpu_time = total.lost_gpu_time + excluded.lost_gpu_time,
        lost_cpu = total.lost_cpu + excluded.lost_cpu, lost_cpu_time = total.lost_cpu_time + excluded.lost_cpu_time,
        waiting = total.waiting + excluded.waiting, waiting_time = total.waiting_time + excluded.waiting_time;
END
$$;
-- +goose StatementEnd

-- Adds the difference that a statement made to pod_records, whichever statement it was.
-- Its plans are kept, so they must use the indexes even while the tables are small.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION taskwire.roll_up() RETURNS trigger
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    settled   timestamptz := (SELECT horizon FROM taskwire.usage_horizon);
    changes   taskwire.usage_change[];
    not_lost  taskwire.usage_change[];
    lost_runs taskwire.usage_change[];
BEGIN
    changes := ARRAY(
        SELECT (1, cluster, namespace, user_name, kind, lost_code, lost_fault, milli_gpus, milli_cpus,
            created_at, scheduled_at, ended_at,
            lost_from, CASE WHEN restarts > 0 THEN uid END)::taskwire.usage_change
        FROM after WHERE ended_at >= settled);
    IF TG_OP = 'UPDATE' THEN
        changes := changes || ARRAY(
            SELECT (-1, cluster, namespace, user_name, kind, lost_code, lost_fault, milli_gpus, milli_cpus,
                created_at, scheduled_at, ended_at,
                lost_from, CASE WHEN restarts > 0 THEN uid END)::taskwire.usage_change
            FROM before WHERE ended_at >= settled);
    END IF;

    -- A lost pod gives back what came before lost_from.
    not_lost := ARRAY(
        SELECT (-sign, cluster, namespace, user_name, kind, lost_code, lost_fault, milli_gpus, milli_cpus,
            created_at, scheduled_at, least(lost_from, ended_at), NULL, NULL)::taskwire.usage_change
        FROM unnest(changes) WHERE lost_code IS NOT NULL AND lost_from > scheduled_at);

    -- A pod's lost runs follow a change of its owner, its requests or its times. Any
    -- other change cancels out here, and reads no run.
    lost_runs := ARRAY(
        SELECT (sign, cluster, namespace, user_name, kind, run.lost_code, run.lost_fault, milli_gpus, milli_cpus,
            NULL, greatest(run.lost_from, scheduled_at), least(run.restarted_at, ended_at),
            NULL, NULL)::taskwire.usage_change
        FROM (
            SELECT sum(sign) AS sign,
                restarted_uid, cluster, namespace, user_name, kind, milli_gpus, milli_cpus, scheduled_at, ended_at
            FROM unnest(changes)
            WHERE restarted_uid IS NOT NULL AND scheduled_at IS NOT NULL
            GROUP BY restarted_uid, cluster, namespace, user_name, kind, milli_gpus, milli_cpus, scheduled_at, ended_at
            HAVING sum(sign) <> 0
        ) pod
        CROSS JOIN LATERAL (
            SELECT * FROM taskwire.container_runs WHERE pod_uid = restarted_uid AND lost_code IS NOT NULL OFFSET 0
        ) run);

    PERFORM taskwire.add_usage(changes, not_lost || lost_runs);
    RETURN NULL;
END
$$;
-- +goose StatementEnd

-- Adds the difference that a statement made to the losses in container_runs. It counts
-- the runs of the same pods as roll_up does, so that either can undo the other's work.
-- +goose StatementBegin
CREATE FUNCTION taskwire.roll_up_runs() RETURNS trigger
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    settled timestamptz := (SELECT horizon FROM taskwire.usage_horizon);
BEGIN
    PERFORM taskwire.add_usage('{}', ARRAY(
        SELECT (sign, cluster, namespace, user_name, kind, run.lost_code, run.lost_fault, milli_gpus, milli_cpus,
            NULL, greatest(run.lost_from, scheduled_at), least(run.restarted_at, ended_at),
            NULL, NULL)::taskwire.usage_change
        FROM (SELECT 1 AS sign, * FROM after UNION ALL SELECT -1, * FROM before) run
        CROSS JOIN LATERAL (SELECT * FROM taskwire.pod_records WHERE uid = run.pod_uid OFFSET 0) pod
        WHERE run.lost_code IS NOT NULL AND restarts > 0 AND scheduled_at IS NOT NULL AND ended_at >= settled));
    RETURN NULL;
END
$$;
-- +goose StatementEnd

-- A run is inserted with no loss, and is deleted with its pod, whose usage stays.
CREATE TRIGGER roll_up_updates AFTER UPDATE ON taskwire.container_runs
    REFERENCING OLD TABLE AS before NEW TABLE AS after FOR EACH STATEMENT EXECUTE FUNCTION taskwire.roll_up_runs();

-- A task that is between two runs now will have its interruption reported after this
-- upgrade, and that must find the pods which it took down. No figure changes until then.
-- The pattern passes over a time that Postgres would refuse.
UPDATE taskwire.pod_records
SET down_at = least(
    substring(cause->>'at' FROM '^2.*Z$')::timestamptz,
    substring(pod->>'terminatingAt' FROM '^2.*Z$')::timestamptz,
    finished_at)
WHERE state IN ('terminating', 'failed', 'stopped', 'unknown')
    AND NOT long_running
    AND task_id IN (SELECT id FROM taskwire.task_records WHERE ended_at = 'infinity');
