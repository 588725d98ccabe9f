package store

import (
	"github.com/taskwire/taskwire/internal/normalize/accelerator"
	"github.com/taskwire/taskwire/pkg/events"
)

// acceleratorsOf returns how many physical devices a pod holds, in thousandths, and their
// model. A pod that holds several models goes under the one of which it holds the most.
//
// An older watcher's events give only the requests. Those are counted by the built-in
// table, and have no model.
func acceleratorsOf(pod *events.Pod) (milliDevices int64, model string) {
	held := pod.Accelerators
	if len(held) == 0 {
		held = accelerator.Table{}.HeldBy(pod.Requests, nil, accelerator.Node{})
	}

	var total, most float64
	for _, kind := range held {
		total += kind.Devices
		if kind.Devices > most {
			most = kind.Devices
			model = kind.Model
		}
	}
	return thousandths(total), model
}

// devicesInUseJSON is acceleratorsInUseJSON in physical devices. On a node n with one kind of
// accelerator that is all that its pods hold, milli_gpus, by whatever name they asked for it.
// With several kinds, each has what its own units in pod_requests come to.
const devicesInUseJSON = `(
	SELECT coalesce(json_object_agg(kind->>'resource', trim_scale(round(CASE
		WHEN jsonb_array_length(n.node->'accelerators') = 1 THEN milli_gpus / 1000.0
		ELSE coalesce((kind->>'devices')::numeric / nullif((kind->>'count')::numeric, 0), 1) * (
			SELECT coalesce(sum((requests->>(kind->>'resource'))::numeric), 0)
			FROM (SELECT unnest(pod_requests) AS requests) each_pod
		)
	END, 3))), '{}')
	FROM jsonb_path_query(n.node, '$.accelerators[*]') kind
)`
