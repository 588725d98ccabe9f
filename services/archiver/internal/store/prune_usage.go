package store

// This file has the SQL of those pruneSteps that remove usage.

// advanceUsageLimits records from when usage is exact to the second, and from when
// it is kept at all, in whole days.
const advanceUsageLimits = `
UPDATE taskwire.usage_horizon
SET exact_from = greatest(exact_from, @pods_midnight::bigint),
	kept_from = greatest(kept_from, @tasks_midnight::bigint)
WHERE exact_from < @pods_midnight::bigint OR kept_from < @tasks_midnight::bigint`

// moveOldSecondsToDays sums the seconds that it removes by task and day, because no
// other row says which task a step belongs to.
var moveOldSecondsToDays = `
WITH deleted AS (
	` + deleteBatch("usage_seconds", "grain = 'all' AND start < @pods_midnight::bigint") + `
	RETURNING *, start % 86400 AS seconds_into_day
), moved AS (
	INSERT INTO taskwire.usage_steps AS total (
		width, grain, start, ` + allStepGroupColumns + `,
		interruptions, ` + forEachAmount("{amount}, {amount}_time") + `
	)
	SELECT
		86400, 'task', start - seconds_into_day, ` + allStepGroupColumns + `,
		sum(interruptions), ` + forEachAmount("sum({amount}), sum({amount} * seconds_into_day)") + `
	FROM deleted
	GROUP BY start - seconds_into_day, ` + allStepGroupColumns + `
	ON CONFLICT ON CONSTRAINT usage_steps_pkey DO UPDATE SET
		interruptions = total.interruptions + excluded.interruptions,
		` + forEachAmount("{amount} = total.{amount} + excluded.{amount}") + `,
		` + forEachAmount("{amount}_time = total.{amount}_time + excluded.{amount}_time") + `
)
SELECT FROM deleted`

const allStepGroupColumns = `
	cluster, namespace, user_name, kind, lost_code, lost_fault, model, labels_hash, labels, task_id`

// anyGrain is true of every row of usage. The primary key begins with the grain, so
// it can be searched by time only if the grains are listed.
const anyGrain = `grain IN ('all', 'owner', 'cause', 'labels', 'task')`

// isEmptyLiveUsage is for tidying the rows at the end of time, which hold the pods that
// have not ended. A group's row is all zeros once it has no such pod.
const isEmptyLiveUsage = anyGrain + `
	AND start = taskwire.seconds('infinity')
	AND (gpu, cpu, waiting, lost_gpu, lost_cpu) = (0, 0, 0, 0, 0)`

// deleteOldTaskUsage removes the summaries of the tasks whose steps have all gone. It
// lists the shards and names the start so that it can use their index.
var deleteOldTaskUsage = deleteBatch("task_usage", inFirstShards(taskUsageShards)+`
	AND (started_at < @tasks_midnight::bigint OR started_at IS NULL)
	AND ended_at < @tasks_midnight::bigint
	AND NOT is_live`)
