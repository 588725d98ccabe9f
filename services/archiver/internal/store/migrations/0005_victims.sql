-- +goose Up

-- A pod that failed only because its peer did counts against no node. The queries
-- repeat this condition word for word, so that they need only these indexes.
DROP INDEX taskwire.pod_records_failed, taskwire.pod_records_failed_by_node;
CREATE INDEX pod_records_failed ON taskwire.pod_records (ended_at) INCLUDE (cluster, node, namespace)
    WHERE state = 'failed' AND cause->>'victim' IS DISTINCT FROM 'true' AND node IS NOT NULL;
CREATE INDEX pod_records_failed_by_node ON taskwire.pod_records (node, ended_at) INCLUDE (cluster, namespace, cause_code)
    WHERE state = 'failed' AND cause->>'victim' IS DISTINCT FROM 'true';
