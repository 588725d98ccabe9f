package store

import (
	"context"
	"encoding/json"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// readTimeline reads the task's latest events, oldest first.
func (r detailReader) readTimeline(ctx context.Context) error {
	limit := maxTimeline
	condition := `task_id = @task` + r.andInScope
	if r.brief {
		limit = maxBriefTimeline
		condition += ` AND tier = 'trouble' AND type IN ('taskwire.event.warning', 'taskwire.pod.restarted')`
	}
	r.args["max_events"] = limit + 1 // The extra event shows whether there are earlier ones.

	timeline, isCut, err := queryLastRows(ctx, r.tx, selectTimeline(condition), r.args, maxPartBytes, scanDocument)
	if err != nil {
		return err
	}
	if len(timeline) > limit {
		timeline = timeline[1:]
		isCut = true
	}
	r.noteCut(PartTimeline, isCut)
	r.detail.TimelineTruncated = isCut
	r.detail.Timeline = timeline
	return nil
}

func selectTimeline(condition string) string {
	// The partitions' indexes can order by time but by nothing after it, so ties are
	// broken in a second step.
	latest := `
SELECT *
FROM (
	SELECT *
	FROM taskwire.event_log
	WHERE ` + condition + `
	ORDER BY time DESC
	FETCH FIRST (@max_events) ROWS WITH TIES
) latest_with_ties
ORDER BY time DESC, stored_at DESC, stream_seq DESC
LIMIT @max_events`

	// Sorting before the JSON is built lets Postgres send each row as soon as it has it.
	return `
SELECT ` + eventJSON + `
FROM (
	SELECT *
	FROM (` + latest + `) latest
	ORDER BY time, stored_at, stream_seq
	OFFSET 0
) oldest_first
ORDER BY time, stored_at, stream_seq`
}

// readLogs reads the last log lines of the blamed pods. If the task blames none, it
// takes the last pod to leave any. That may be one that was deleted while it kept
// crashing, and so never became the task's cause.
func (r detailReader) readLogs(ctx context.Context) error {
	// Logs are never routine. Saying so saves opening each day's partition.
	const isLogOfTask = `task_id = @task AND type = 'taskwire.log.captured' AND tier <> 'routine'`
	sql := `
WITH logs AS MATERIALIZED (
	SELECT *
	FROM taskwire.event_log
	WHERE ` + isLogOfTask + r.andInScope + `
		AND object_uid = ANY(coalesce(
			nullif(@blamed_pods::text[], '{}'),
			ARRAY(
				SELECT object_uid FROM taskwire.event_log WHERE ` + isLogOfTask + r.andInScope + `
				ORDER BY time DESC LIMIT 1
			)
		))
)
SELECT ` + eventJSON + `
FROM (
	SELECT *, row_number() OVER (PARTITION BY object_uid ORDER BY stored_at DESC, stream_seq DESC) AS nth_newest
	FROM logs
) numbered
WHERE nth_newest <= @max_logs_per_pod
ORDER BY stored_at, stream_seq`

	r.args["max_logs_per_pod"] = maxLogsPerPod
	logs, isCut, err := queryLastRows(ctx, r.tx, sql, r.args, maxPartBytes, scanDocument)
	r.detail.Logs = logs
	r.noteCut(PartLogs, isCut)
	return err
}

// readNodeTrouble reads one event for each node that was in trouble while the task
// had pods on it.
func (r detailReader) readNodeTrouble(ctx context.Context) error {
	r.args["max_nodes"] = maxTroubledNodes + 1 // The extra node shows whether there are more.
	r.args["slack_seconds"] = api.NodeSlack.Seconds()
	sql := selectNodeTrouble(r.andInScope)
	trouble, isCut, err := queryFirstRows(ctx, r.tx, sql, r.args, maxPartBytes, []json.RawMessage{}, scanDocument)
	r.detail.NodeTrouble = trouble[:min(len(trouble), maxTroubledNodes)]
	r.noteCut(PartNodeTrouble, isCut || len(trouble) > maxTroubledNodes)
	return err
}

// selectNodesUsed returns each node that the chosen pods were on, and for what time.
func selectNodesUsed(andInScope string) string {
	return `
SELECT
	cluster AS node_cluster,
	node AS node_name,
	min(coalesce(scheduled_at, created_at, '-infinity')) AS used_from,
	max(coalesce(finished_at, deleted_at, 'infinity')) + @slack_seconds * interval '1 second' AS used_until
FROM taskwire.pod_records
WHERE ` + isChosenPod + andInScope + ` AND node IS NOT NULL
GROUP BY cluster, node`
}

// selectNodesEverTroubled leaves out the nodes that have never had a cause. Those
// are most, and one look at a small index rules them out.
func selectNodesEverTroubled(andInScope string) string {
	return `
SELECT *
FROM (` + selectNodesUsed(andInScope) + `) nodes_used
WHERE EXISTS (
	` + selectEventsOfNode + ` AND data->>'cause' IS NOT NULL AND time <= used_until
	OFFSET 0
)
OFFSET 0`
}

// selectNodeTrouble picks, for each of those nodes, the worse of two events.
func selectNodeTrouble(andInScope string) string {
	return `
SELECT ` + eventJSON + `
FROM (` + selectNodesEverTroubled(andInScope) + `) nodes_ever_troubled
CROSS JOIN LATERAL (
	SELECT *
	FROM (
		(
			-- The node's state when the first pod came.
			` + selectEventsOfNode + ` AND time <= used_from AND NOT ` + nodeEventIsOutdated("event") + `
			ORDER BY time DESC, stored_at DESC, stream_seq DESC
			LIMIT 1
		)
		UNION ALL
		(
			-- The worst that happened to it afterwards.
			` + selectEventsOfNode + ` AND time > used_from AND time <= used_until AND data->>'cause' IS NOT NULL
				AND NOT ` + nodeEventIsOutdated("event") + `
			ORDER BY ` + worstTroubleFirst + `
			LIMIT 1
		)
	) candidates
	WHERE data->>'cause' IS NOT NULL AND ` + nodeTroubleBegan + ` <= used_until
	ORDER BY ` + worstTroubleFirst + `
	LIMIT 1
) trouble
ORDER BY time, name
LIMIT @max_nodes`
}

// selectEventsOfNode is for a subquery about one row of selectNodesUsed.
const selectEventsOfNode = `
	SELECT *
	FROM taskwire.event_log_trouble event
	WHERE type LIKE 'taskwire.node.%' AND cluster = node_cluster AND name = node_name`

// worstTroubleFirst puts a node's loss before what led up to it, and otherwise the earliest first.
const worstTroubleFirst = `data#>>'{cause,code}' IN ('node_lost', 'node_shutdown') DESC, time`
