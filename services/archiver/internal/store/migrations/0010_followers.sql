-- +goose Up

-- The event log is a series of segments, within each of which stream_seq gives the order.
-- A new one starts wherever followers must be told something, or sequences may start again.
CREATE TABLE taskwire.segments (
    number     integer PRIMARY KEY,
    -- Cursors hold this and not the number, which a restored database would give out again.
    id         bigint NOT NULL UNIQUE DEFAULT 1 + (random() * 1e18)::bigint,
    stream     text NOT NULL,
    after_seq  bigint NOT NULL,
    -- It is NULL in the last segment, which ends at read_position.
    last_seq   bigint,
    -- What followers are told as they enter the segment: 'gap', 'repair', or '' for nothing.
    notice     text NOT NULL DEFAULT '',
    reason     text NOT NULL DEFAULT '',
    started_at timestamptz NOT NULL DEFAULT now()
);

-- Nothing says what retention has removed so far, so the first segment vouches only for
-- what follows its oldest routine event.
INSERT INTO taskwire.segments (number, stream, after_seq)
SELECT 0, coalesce(p.stream, ''), coalesce(
    (SELECT min(stream_seq) - 1 FROM taskwire.event_log_routine WHERE stream = p.stream), p.stream_seq, 0)
FROM (SELECT) AS one_row
LEFT JOIN taskwire.read_position p ON true;

ALTER TABLE taskwire.event_log ADD COLUMN segment integer NOT NULL DEFAULT 0;

-- Set from when a snapshot changes a record until followers have been told.
ALTER TABLE taskwire.repairs ADD COLUMN changed boolean NOT NULL DEFAULT false;

-- The last sequence that retention has removed, for each kind of event that a follower can
-- ask for. It tells a follower that has missed something from one whose filter is quiet.
CREATE TABLE taskwire.pruned_events (
    segment   integer NOT NULL,
    stream    text NOT NULL,
    cluster   text NOT NULL,
    namespace text,
    type      text NOT NULL,
    last_seq  bigint NOT NULL,
    CONSTRAINT pruned_events_key UNIQUE NULLS NOT DISTINCT (segment, stream, cluster, namespace, type)
);
CREATE INDEX pruned_events_in_order ON taskwire.pruned_events (segment, last_seq);

-- Notes in pruned_events that a partition's events after a sequence are about to go.
-- +goose StatementBegin
CREATE FUNCTION taskwire.note_pruned_day(part name, after_seq bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('
        INSERT INTO taskwire.pruned_events AS old
        SELECT segment, stream, cluster, namespace, type, max(stream_seq)
        FROM taskwire.%I
        WHERE stream_seq > $1
        GROUP BY segment, stream, cluster, namespace, type
        ORDER BY segment, stream, cluster, namespace, type
        ON CONFLICT ON CONSTRAINT pruned_events_key
        DO UPDATE SET last_seq = greatest(old.last_seq, excluded.last_seq)', part) USING after_seq;
END
$$;
-- +goose StatementEnd

-- Drops the partition of the oldest day that ended by the cutoff, and says whether there was one.
-- It replaces drop_event_days, which noted nothing.
-- +goose StatementBegin
CREATE FUNCTION taskwire.drop_oldest_event_day(cutoff timestamptz) RETURNS boolean
LANGUAGE plpgsql SET timezone = 'UTC' SET lock_timeout = '100ms' AS $$
DECLARE
    part          name;
    noted_segment integer;
    noted_seq     bigint;
BEGIN
    SELECT relname INTO part FROM pg_inherits JOIN pg_class ON pg_class.oid = inhrelid
    WHERE inhparent = 'taskwire.event_log_routine'::regclass
        AND relname ~ '^event_log_[0-9]{8}$' AND right(relname, 8) < to_char(cutoff, 'YYYYMMDD')
    ORDER BY relname
    LIMIT 1;
    IF NOT FOUND THEN
        RETURN false;
    END IF;

    -- The whole day is read before the lock is taken, so that nobody waits for it.
    SELECT max(number), coalesce((SELECT stream_seq FROM taskwire.read_position), 0)
    INTO noted_segment, noted_seq FROM taskwire.segments;
    PERFORM taskwire.note_pruned_day(part, 0);

    -- Under the lock, only what has been written meanwhile is left to read.
    LOCK TABLE ONLY taskwire.event_log_routine IN ACCESS EXCLUSIVE MODE;
    IF noted_segment <> (SELECT max(number) FROM taskwire.segments) THEN
        noted_seq := 0;
    END IF;
    PERFORM taskwire.note_pruned_day(part, noted_seq);
    EXECUTE format('DROP TABLE taskwire.%I', part);
    RETURN true;
EXCEPTION WHEN lock_not_available OR undefined_table THEN
    -- Waiting for a backup would hold up every other query, or another archiver was first.
    RETURN false;
END
$$;
-- +goose StatementEnd

DROP FUNCTION taskwire.drop_event_days;
