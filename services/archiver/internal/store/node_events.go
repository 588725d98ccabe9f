package store

// nodeEventIsOutdated returns the condition that a node's event, whose row has the given
// alias, does not give the node's state at its own time. Whatever looks for a node's
// state by time must leave such events out.
//
// A change of readiness is dated when it happened, but is published only once it has
// lasted. An event from in between, such as the removal of a taint, is dated after the
// change and still has the old readiness. The change's own event has all that it says.
func nodeEventIsOutdated(alias string) string {
	return `coalesce((
	SELECT (change.stored_at, change.stream_seq) > (` + alias + `.stored_at, ` + alias + `.stream_seq)
		AND change.data#>>'{node,ready}' <> ` + alias + `.data#>>'{node,ready}'
	FROM taskwire.event_log_trouble change
	WHERE change.type IN ('taskwire.node.ready', 'taskwire.node.notready')
		AND change.cluster = ` + alias + `.cluster
		AND change.name = ` + alias + `.name
		AND change.object_uid = ` + alias + `.object_uid
		AND change.time <= ` + alias + `.time
		AND change.id <> ` + alias + `.id
	ORDER BY change.time DESC, change.stored_at DESC, change.stream_seq DESC
	LIMIT 1
), false)`
}
