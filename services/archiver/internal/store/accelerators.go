package store

import (
	"github.com/taskwire/taskwire/internal/util/accelerator"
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
		for resource, amount := range pod.Requests {
			if accelerator.Is(resource) {
				held = append(held, events.PodAccelerator{Resource: resource, Devices: amount})
			}
		}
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
