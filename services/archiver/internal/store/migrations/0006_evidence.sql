-- +goose Up

-- Numbers the changes of node_evidence, so that a reader can tell whether there was one.
CREATE SEQUENCE taskwire.evidence_revisions;

-- What counts against each node: the root cause of a failure, or a period of the node's own
-- trouble. A row names its node, and not the node's record, so it outlives the node's
-- deletion and return. The rows are kept as long as tasks are.
CREATE TABLE taskwire.node_evidence (
    -- Says which failure or period this is. A corrected cause changes the row, and its node too.
    key            text PRIMARY KEY,
    cluster        text NOT NULL,
    node           text NOT NULL,
    -- A Kind of package evidence. It is empty once a correction has cleared the node.
    kind           text NOT NULL,
    at             timestamptz NOT NULL,
    -- A failure ends as it begins. A period ends at infinity while it lasts.
    ended_at       timestamptz NOT NULL,
    cause          text NOT NULL,
    summary        text NOT NULL,
    stamp          bigint NOT NULL,
    revision       bigint NOT NULL DEFAULT nextval('taskwire.evidence_revisions'),

    -- The rest is for failures.
    task_id        text,
    namespace      text,
    task_name      text,
    attempt        integer,
    -- The interruption's number, or 0 for the failure that ended the attempt. It is NULL for
    -- the pod of a task that is not meant to finish.
    number         integer,
    origin         text,
    pod_started_at timestamptz,
    lost_gpu_hours double precision NOT NULL DEFAULT 0
);
CREATE INDEX node_evidence_by_end ON taskwire.node_evidence (ended_at);
CREATE INDEX node_evidence_by_revision ON taskwire.node_evidence (revision);
CREATE INDEX node_evidence_by_task ON taskwire.node_evidence (task_id, attempt, number) WHERE number IS NOT NULL;
CREATE INDEX node_evidence_lasting ON taskwire.node_evidence (node) WHERE ended_at = 'infinity';

-- How much work each node has done. Each run of a task counts as 1 on the UTC day that it
-- ended, which its pods share equally. The row with an empty node has the total.
CREATE TABLE taskwire.node_work (
    node      text COLLATE "C" NOT NULL,
    day       date NOT NULL,
    cluster   text COLLATE "C" NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    runs      double precision NOT NULL,
    PRIMARY KEY (node, day, cluster, namespace)
) WITH (fillfactor = 85);
CREATE INDEX node_work_by_day ON taskwire.node_work (day);

CREATE INDEX node_records_present ON taskwire.node_records (cluster) WHERE deleted_at IS NULL;
CREATE INDEX alert_records_of_suspects ON taskwire.alert_records (stamp) WHERE alert->>'rule' = 'suspect-node';

-- While this has a row, the two tables above lack what happened before they were made. Only Go
-- knows what counts as evidence, so evidence_backfill.go fills them in.
CREATE TABLE taskwire.evidence_backfill (
    only_row boolean PRIMARY KEY DEFAULT true CONSTRAINT evidence_backfill_is_one_row CHECK (only_row)
);
INSERT INTO taskwire.evidence_backfill DEFAULT VALUES;
