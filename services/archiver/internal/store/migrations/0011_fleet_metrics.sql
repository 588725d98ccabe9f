-- +goose Up

-- The archiver that reports the fleet's gauges. Another may take its place from free_at on.
CREATE TABLE taskwire.fleet_reporter (
    only_row boolean PRIMARY KEY DEFAULT true CONSTRAINT fleet_reporter_is_one_row CHECK (only_row),
    holder   text NOT NULL,
    free_at  timestamptz NOT NULL
);

-- The failed attempts and the interruptions that no archiver has added to its counters yet.
-- An archiver deletes the rows that it counts, so each is counted once.
CREATE TABLE taskwire.uncounted (
    task_id  text NOT NULL,
    -- Exactly one of these two is set.
    attempt  integer,
    number   integer,
    noted_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX uncounted_by_age ON taskwire.uncounted (noted_at);

-- +goose StatementBegin
CREATE FUNCTION taskwire.note_uncounted_failures() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO taskwire.uncounted (task_id, attempt) SELECT task_id, attempt FROM added;
    RETURN NULL;
END
$$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION taskwire.note_uncounted_interruptions() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO taskwire.uncounted (task_id, number) SELECT task_id, number FROM added;
    RETURN NULL;
END
$$;
-- +goose StatementEnd

-- An upsert that only corrects a cause adds no row, and so is not counted again.
CREATE TRIGGER note_uncounted AFTER INSERT ON taskwire.failed_attempts
    REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION taskwire.note_uncounted_failures();
CREATE TRIGGER note_uncounted AFTER INSERT ON taskwire.interruption_records
    REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION taskwire.note_uncounted_interruptions();
