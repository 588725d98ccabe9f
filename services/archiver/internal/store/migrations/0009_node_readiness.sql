-- +goose Up

-- Finds a node's last change of readiness without reading its other events. See node_events.go.
CREATE INDEX event_log_of_node_readiness ON taskwire.event_log_trouble (cluster, name, time)
    WHERE type IN ('taskwire.node.ready', 'taskwire.node.notready');
