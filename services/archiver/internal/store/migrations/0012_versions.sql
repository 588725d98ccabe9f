-- +goose Up

-- Each record has the version of its object, by which an old event is told from a new one.
-- versions.go explains the columns. They are zero until the object's next event.
ALTER TABLE taskwire.task_records
    ADD COLUMN object_revision      bigint NOT NULL DEFAULT 0,
    ADD COLUMN observed_micros      bigint NOT NULL DEFAULT 0,
    ADD COLUMN counted_after_micros bigint NOT NULL DEFAULT 0;
ALTER TABLE taskwire.pod_records
    ADD COLUMN object_revision      bigint NOT NULL DEFAULT 0,
    ADD COLUMN observed_micros      bigint NOT NULL DEFAULT 0,
    ADD COLUMN counted_after_micros bigint NOT NULL DEFAULT 0;
ALTER TABLE taskwire.node_records
    ADD COLUMN object_revision      bigint NOT NULL DEFAULT 0,
    ADD COLUMN observed_micros      bigint NOT NULL DEFAULT 0,
    ADD COLUMN counted_after_micros bigint NOT NULL DEFAULT 0;
ALTER TABLE taskwire.alert_records
    ADD COLUMN object_revision      bigint NOT NULL DEFAULT 0,
    ADD COLUMN observed_micros      bigint NOT NULL DEFAULT 0,
    ADD COLUMN counted_after_micros bigint NOT NULL DEFAULT 0;

-- Whatever was observed before this time was in the applied snapshot, or had gone by then.
ALTER TABLE taskwire.repairs ADD COLUMN settled_micros bigint NOT NULL DEFAULT 0;

-- The time up to which retention has removed the rows of event_ids, for routine events and for others.
CREATE TABLE taskwire.pruned_ids (
    routine        boolean PRIMARY KEY,
    through_micros bigint NOT NULL
);
