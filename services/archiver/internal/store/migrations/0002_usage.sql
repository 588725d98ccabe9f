-- +goose Up

-- A pod's life is three steps: it comes and waits, it is placed and holds its
-- requests, and it goes. One that has not gone yet goes at the end of time. So
-- what is held at any moment is the sum of what all later steps give up, and a
-- window's usage follows from the steps alone, however many pods span it.
--
-- A row sums the steps in the `width` seconds from `start`, which is Unix time.
-- All amounts are whole, so that taking a pod out again leaves exactly nothing.
CREATE TABLE taskwire.usage_steps (
    width      integer NOT NULL,
    -- Which of the columns below tell rows apart; the others are empty. 'owner' has
    -- no cause and 'cause' no owner, which makes them far fewer rows than 'all'.
    grain      text COLLATE "C" NOT NULL,
    start      bigint NOT NULL,
    cluster    text COLLATE "C" NOT NULL,
    namespace  text COLLATE "C" NOT NULL,
    user_name  text COLLATE "C" NOT NULL,
    kind       text COLLATE "C" NOT NULL,
    lost_code  text COLLATE "C" NOT NULL,
    lost_fault text COLLATE "C" NOT NULL,
    -- What the steps gave up, less what they took: thousandths of a GPU or a CPU, and waiting pods.
    gpu bigint NOT NULL, cpu bigint NOT NULL, lost_gpu bigint NOT NULL, lost_cpu bigint NOT NULL, waiting bigint NOT NULL,
    -- The same, with each step multiplied by its seconds since start.
    gpu_time bigint NOT NULL, cpu_time bigint NOT NULL, lost_gpu_time bigint NOT NULL, lost_cpu_time bigint NOT NULL, waiting_time bigint NOT NULL,
    PRIMARY KEY (grain, start, namespace, cluster, user_name, kind, lost_code, lost_fault, width)
) PARTITION BY LIST (width);
CREATE TABLE taskwire.usage_seconds PARTITION OF taskwire.usage_steps FOR VALUES IN (1);
CREATE TABLE taskwire.usage_hours PARTITION OF taskwire.usage_steps FOR VALUES IN (3600) WITH (fillfactor = 85);
CREATE TABLE taskwire.usage_days PARTITION OF taskwire.usage_steps FOR VALUES IN (86400) WITH (fillfactor = 85);

-- Unix time, kept between 2014 and the end of time, which is 2200.
CREATE FUNCTION taskwire.seconds(t timestamptz) RETURNS bigint LANGUAGE sql STABLE
RETURN floor(least(greatest(date_part('epoch', t), 1388534400), 7258118400))::bigint;

-- How far retention has come.
CREATE TABLE taskwire.usage_horizon (
    only_row   boolean PRIMARY KEY DEFAULT true CONSTRAINT usage_horizon_is_one_row CHECK (only_row),
    -- Pods that ended before this may be gone. If their events come again, they must not count again.
    horizon    timestamptz NOT NULL DEFAULT 'epoch',
    -- The midnights from which seconds and hours are kept, and days.
    exact_from bigint NOT NULL DEFAULT taskwire.seconds('epoch'),
    kept_from  bigint NOT NULL DEFAULT taskwire.seconds('epoch')
);
INSERT INTO taskwire.usage_horizon DEFAULT VALUES;

CREATE TYPE taskwire.usage_change AS (
    sign integer, cluster text, namespace text, user_name text, kind text, lost_code text, lost_fault text,
    milli_gpus bigint, milli_cpus bigint, created_at timestamptz, scheduled_at timestamptz, ended_at timestamptz
);

-- Adds the difference that a statement made to pod_records, whichever statement it was.
-- +goose StatementBegin
CREATE FUNCTION taskwire.roll_up() RETURNS trigger LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    settled timestamptz := (SELECT horizon FROM taskwire.usage_horizon);
    changes taskwire.usage_change[];
BEGIN
    changes := ARRAY(
        SELECT (1, cluster, namespace, user_name, kind, lost_code, lost_fault, milli_gpus, milli_cpus, created_at, scheduled_at, ended_at)::taskwire.usage_change
        FROM after WHERE ended_at >= settled);
    IF TG_OP = 'UPDATE' THEN
        changes := changes || ARRAY(
            SELECT (-1, cluster, namespace, user_name, kind, lost_code, lost_fault, milli_gpus, milli_cpus, created_at, scheduled_at, ended_at)::taskwire.usage_change
            FROM before WHERE ended_at >= settled);
    END IF;
    IF cardinality(changes) = 0 THEN
        RETURN NULL;
    END IF;
    WITH steps AS (
        SELECT at, cluster, coalesce(namespace, '') AS namespace, coalesce(user_name, '') AS user_name, coalesce(kind, '') AS kind,
            coalesce(lost_code, '') AS code, coalesce(lost_fault, '') AS fault, (lost_code IS NOT NULL)::integer AS lost,
            sum(sign * holds * milli_gpus)::bigint AS gpu, sum(sign * holds * milli_cpus)::bigint AS cpu, sum(sign * waits) AS waiting
        FROM unnest(changes), LATERAL (VALUES
            (taskwire.seconds(least(created_at, scheduled_at, ended_at)), -1, 0),
            (taskwire.seconds(least(scheduled_at, ended_at)), 1, -1),
            (taskwire.seconds(ended_at), 0, 1)) step (at, waits, holds)
        GROUP BY 1, 2, 3, 4, 5, 6, 7, 8
    )
    INSERT INTO taskwire.usage_steps AS total
    SELECT width, grain, at - at % width, cluster,
        CASE grain WHEN 'cause' THEN '' ELSE namespace END, CASE grain WHEN 'cause' THEN '' ELSE user_name END, CASE grain WHEN 'cause' THEN '' ELSE kind END,
        CASE grain WHEN 'owner' THEN '' ELSE code END, CASE grain WHEN 'owner' THEN '' ELSE fault END,
        sum(gpu), sum(cpu), sum(lost * gpu), sum(lost * cpu), sum(waiting),
        sum(at % width * gpu), sum(at % width * cpu), sum(at % width * lost * gpu), sum(at % width * lost * cpu), sum(at % width * waiting)
    FROM steps, (VALUES (1, 'all'), (3600, 'all'), (3600, 'owner'), (3600, 'cause'), (86400, 'all'), (86400, 'owner'), (86400, 'cause')) levels (width, grain)
    WHERE (gpu, cpu, waiting) <> (0, 0, 0) AND (width = 86400 OR at < taskwire.seconds('infinity'))
    GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9
    ON CONFLICT ON CONSTRAINT usage_steps_pkey DO UPDATE SET
        gpu = total.gpu + excluded.gpu, gpu_time = total.gpu_time + excluded.gpu_time,
        cpu = total.cpu + excluded.cpu, cpu_time = total.cpu_time + excluded.cpu_time,
        lost_gpu = total.lost_gpu + excluded.lost_gpu, lost_gpu_time = total.lost_gpu_time + excluded.lost_gpu_time,
        lost_cpu = total.lost_cpu + excluded.lost_cpu, lost_cpu_time = total.lost_cpu_time + excluded.lost_cpu_time,
        waiting = total.waiting + excluded.waiting, waiting_time = total.waiting_time + excluded.waiting_time;
    RETURN NULL;
END
$$;
-- +goose StatementEnd

-- A deletion has no trigger: usage outlives its pods.
CREATE TRIGGER roll_up_inserts AFTER INSERT ON taskwire.pod_records
    REFERENCING NEW TABLE AS after FOR EACH STATEMENT EXECUTE FUNCTION taskwire.roll_up();
CREATE TRIGGER roll_up_updates AFTER UPDATE ON taskwire.pod_records
    REFERENCING OLD TABLE AS before NEW TABLE AS after FOR EACH STATEMENT EXECUTE FUNCTION taskwire.roll_up();
