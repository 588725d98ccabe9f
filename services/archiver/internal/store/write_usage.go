package store

import (
	"cmp"
	"encoding/json"

	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

// Triggers keep usage up to date with the records; migrations/0008_chargeback.sql has
// them. This file writes what they need and no record's own statement can give.

// podLabels returns, as JSON, the labels of a pod together with those of its task. As in
// the notifier's rules, the task's value wins. It returns nil if there are no labels.
func podLabels(pod *events.Pod, taskLabels map[string]string) *string {
	if len(pod.Labels) == 0 && len(taskLabels) == 0 {
		return nil
	}
	labels := map[string]string{}
	for _, source := range []map[string]string{pod.Labels, taskLabels} {
		for key, value := range source {
			labels[storable.Key(key)] = storable.Key(value)
		}
	}
	doc, _ := json.Marshal(labels) // Strings always encode.
	return nullableJSON(doc)
}

// These two give pods the model that the record of their node has, whichever of the two comes first.
var (
	updateMissingModels = updateModelsOf(`uid = given.key`)
	updateModelsOnNodes = updateModelsOf(`node = given.key AND milli_gpus > 0`)
)

// updateModelsOf takes a condition that finds pods by given.key, which is each row's one value.
func updateModelsOf(pods string) string {
	return `
UPDATE taskwire.pod_records p
SET model = found.model
FROM unnest($1::text[]) AS given (key)
CROSS JOIN LATERAL (
	SELECT uid, taskwire.model_on_node(cluster, node, greatest(created_at, scheduled_at), requests) AS model
	FROM taskwire.pod_records
	WHERE ` + pods + ` AND model IS NULL
	OFFSET 0
) found
WHERE p.uid = found.uid AND found.model IS NOT NULL`
}

// addedNodeRows returns the name of each node that the entries add.
func addedNodeRows(entries []*Entry) []row {
	name := func(e *Entry) string {
		if e.event.Type != events.NodeAdded {
			return ""
		}
		return storable.Key(e.event.Data.Node.Name)
	}
	return rowsByKey(entries, name, func(h history) row { return row{name(h.first())} })
}

// missingModelRows returns the pods that hold accelerators but do not say which model,
// as none from an older watcher does.
func missingModelRows(entries []*Entry) []row {
	podUID := func(e *Entry) string {
		if e.kind() != events.KindPod {
			return ""
		}
		pod := e.event.Data.Pod
		milliDevices, model := acceleratorsOf(pod)
		if pod.Node == "" || milliDevices == 0 || model != "" {
			return ""
		}
		return storable.Key(pod.UID)
	}
	return rowsByKey(entries, podUID, func(h history) row { return row{podUID(h.first())} })
}

// countInterruptions adds to usage those of the interruptions that it does not have yet.
const countInterruptions = `SELECT taskwire.count_interruptions($1::text[], $2::integer[])`

// interruptionKeyRows cuts the rows of upsertInterruptions down to their task and number.
func interruptionKeyRows(interruptions []row) []row {
	var keys []row
	for _, interruption := range interruptions {
		keys = append(keys, interruption[:2])
	}
	return keys
}

// upsertCapacities keeps the most that each node has ever offered, because a device that
// has failed is still paid for. A count of devices replaces an estimate, however.
const upsertCapacities = `
INSERT INTO taskwire.node_capacities AS old (
	cluster, name, uid, model, gpu, cpu, gpu_is_estimate, created_at, deleted_at, stamp
)
SELECT *
FROM unnest(
	$1::text[], $2::text[], $3::text[], $4::text[], $5::bigint[], $6::bigint[], $7::boolean[],
	$8::timestamptz[], $9::timestamptz[], $10::bigint[]
)
ON CONFLICT (name, cluster, uid) DO UPDATE SET
	model = coalesce(nullif(excluded.model, ''), old.model),
	gpu = CASE
		WHEN old.gpu_is_estimate = excluded.gpu_is_estimate THEN greatest(old.gpu, excluded.gpu)
		WHEN old.gpu_is_estimate THEN excluded.gpu
		ELSE old.gpu
	END,
	gpu_is_estimate = old.gpu_is_estimate AND excluded.gpu_is_estimate,
	cpu = greatest(old.cpu, excluded.cpu),
	created_at = least(old.created_at, excluded.created_at),
	deleted_at = excluded.deleted_at,
	stamp = excluded.stamp
WHERE ` + mayOverwrite

// capacityRows returns the capacity of each node among the entries.
func capacityRows(entries []*Entry) []row {
	keyOf := func(e *Entry) nodeKey {
		if e.kind() != events.KindNode {
			return nodeKey{}
		}
		data := &e.event.Data
		return nodeKey{cluster: data.Cluster, name: data.Node.Name, uid: data.Node.UID}
	}
	return rowsByKey(entries, keyOf, capacityRow)
}

// capacityRow combines a node's events as upsertCapacities would, one after another.
func capacityRow(h history) row {
	var model string
	var mostDevices, mostCPUs float64
	var mostEstimated int64
	for _, e := range h {
		node := e.event.Data.Node
		var devices float64
		units := map[string]float64{}
		for _, kind := range node.Accelerators {
			devices += kind.Devices
			units[kind.Resource] = float64(kind.Count)
			model = cmp.Or(kind.Model, model)
		}
		mostDevices = max(mostDevices, devices)
		// An older watcher gives only the units. They count as those of a pod that asked for them all would.
		estimate, _ := acceleratorsOf(&events.Pod{Requests: units})
		mostEstimated = max(mostEstimated, estimate)
		mostCPUs = max(mostCPUs, node.Allocatable["cpu"])
	}

	e := h.latest()
	node := e.event.Data.Node
	createdAt := cmp.Or(node.CreatedAt, h.first().event.Time)
	return row{
		e.cluster(),             // cluster
		storable.Key(node.Name), // name
		storable.Key(node.UID),  // uid
		storable.Key(model),     // model
		cmp.Or(thousandths(mostDevices), mostEstimated), // gpu
		thousandths(mostCPUs),                           // cpu
		mostDevices == 0,                                // gpu_is_estimate
		storable.Time(createdAt),                        // created_at
		nullableTime(node.DeletedAt),                    // deleted_at
		e.Cursor.Stamp,                                  // stamp
	}
}

// endMissingCapacities is for a repair, and ends the capacity of the nodes that its snapshot lacks.
const endMissingCapacities = `
UPDATE taskwire.node_capacities c
SET deleted_at = @time, stamp = @stamp
WHERE cluster = @cluster AND deleted_at IS NULL AND (stamp < @stamp OR EXISTS (
	SELECT FROM taskwire.node_records n
	WHERE (n.name, n.cluster, n.uid) = (c.name, c.cluster, c.uid) AND n.deleted_at IS NOT NULL
))`
