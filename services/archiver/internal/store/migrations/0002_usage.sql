-- +goose Up

-- What the pods that have ended requested, by UTC day. A pod that has not ended
-- is summed from its own row. Amounts are whole seconds, of thousandths of a GPU
-- or a CPU, so that taking a pod's part out again leaves exactly nothing.
CREATE TABLE taskwire.usage_days (
    -- The day's first second, in Unix time.
    day        bigint NOT NULL,
    cluster    text NOT NULL,
    namespace  text NOT NULL,
    user_name  text NOT NULL,
    kind       text NOT NULL,
    lost_code  text NOT NULL,
    lost_fault text NOT NULL,
    gpu        bigint NOT NULL,
    cpu        bigint NOT NULL,
    waited     bigint NOT NULL,
    PRIMARY KEY (day, cluster, namespace, user_name, kind, lost_code, lost_fault)
) WITH (fillfactor = 85);

-- Retention has removed pods that ended before the horizon. Such a pod's usage is
-- settled: if its events come again, they must not count again.
CREATE TABLE taskwire.usage_horizon (
    only_row boolean PRIMARY KEY DEFAULT true CONSTRAINT usage_horizon_is_one_row CHECK (only_row),
    horizon  timestamptz NOT NULL
);
INSERT INTO taskwire.usage_horizon (horizon) VALUES ('epoch');

-- Unix time, kept between 2014 and 2200 so that a wrong clock cannot fill a million days.
CREATE FUNCTION taskwire.seconds(t timestamptz) RETURNS bigint LANGUAGE sql STABLE
RETURN floor(least(greatest(date_part('epoch', t), 1388534400), 7258118400))::bigint;

-- Cuts a pod's life at midnights. It waited from came to placed, and held its requests until went.
CREATE FUNCTION taskwire.days(came bigint, placed bigint, went bigint)
RETURNS TABLE (day bigint, waited bigint, held bigint) LANGUAGE sql IMMUTABLE ROWS 2 AS $$
    SELECT d, greatest(least(placed, d + 86400) - greatest(came, d), 0), greatest(least(went, d + 86400) - greatest(placed, d), 0)
    FROM generate_series(came - came % 86400, went - 1, 86400) d
$$;

CREATE TYPE taskwire.usage_change AS (
    sign integer, cluster text, namespace text, user_name text, kind text, lost_code text, lost_fault text,
    milli_gpus bigint, milli_cpus bigint, created_at timestamptz, scheduled_at timestamptz, ended_at timestamptz
);

-- Adds the difference that a statement made to pod_records, whichever statement it was.
-- +goose StatementBegin
CREATE FUNCTION taskwire.roll_up() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    settled timestamptz := (SELECT horizon FROM taskwire.usage_horizon);
    changes taskwire.usage_change[];
BEGIN
    changes := ARRAY(
        SELECT (1, cluster, namespace, user_name, kind, lost_code, lost_fault, milli_gpus, milli_cpus, created_at, scheduled_at, ended_at)::taskwire.usage_change
        FROM after WHERE ended_at >= settled AND ended_at < 'infinity');
    IF TG_OP = 'UPDATE' THEN
        changes := changes || ARRAY(
            SELECT (-1, cluster, namespace, user_name, kind, lost_code, lost_fault, milli_gpus, milli_cpus, created_at, scheduled_at, ended_at)::taskwire.usage_change
            FROM before WHERE ended_at >= settled AND ended_at < 'infinity');
    END IF;
    IF cardinality(changes) > 0 THEN
        INSERT INTO taskwire.usage_days AS total
        SELECT day, cluster, coalesce(namespace, ''), coalesce(user_name, ''), coalesce(kind, ''), coalesce(lost_code, ''), coalesce(lost_fault, ''),
            sum(sign * held * milli_gpus), sum(sign * held * milli_cpus), sum(sign * waited)
        FROM unnest(changes), taskwire.days(taskwire.seconds(least(created_at, scheduled_at, ended_at)),
            taskwire.seconds(least(scheduled_at, ended_at)), taskwire.seconds(ended_at))
        GROUP BY 1, 2, 3, 4, 5, 6, 7
        HAVING (sum(sign * held * milli_gpus), sum(sign * held * milli_cpus), sum(sign * waited)) <> (0, 0, 0)
        ON CONFLICT ON CONSTRAINT usage_days_pkey DO UPDATE
        SET gpu = total.gpu + excluded.gpu, cpu = total.cpu + excluded.cpu, waited = total.waited + excluded.waited;
    END IF;
    RETURN NULL;
END
$$;
-- +goose StatementEnd

-- A deletion has no trigger: usage outlives its pods.
CREATE TRIGGER roll_up_inserts AFTER INSERT ON taskwire.pod_records
    REFERENCING NEW TABLE AS after FOR EACH STATEMENT EXECUTE FUNCTION taskwire.roll_up();
CREATE TRIGGER roll_up_updates AFTER UPDATE ON taskwire.pod_records
    REFERENCING OLD TABLE AS before NEW TABLE AS after FOR EACH STATEMENT EXECUTE FUNCTION taskwire.roll_up();
