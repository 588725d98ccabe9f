package check

// checkOversizedPods checks that the failure of each oversized pod says that it was trimmed, and by how much.
func (r *Report) checkOversizedPods(e Evidence, histories map[Key][]Message) {
	for _, pod := range e.Ledger.Objects {
		if pod.OversizedContainers == 0 {
			continue
		}
		for _, m := range histories[pod.Key] {
			if !isFailure(m) {
				continue
			}
			r.Trimmed++
			data := m.Event.Data
			kept, omitted := len(data.Pod.Containers), data.Pod.OmittedContainers
			if !data.Trimmed || kept == 0 || kept+omitted != pod.OversizedContainers {
				r.add(WrongTrimming, "%s has trimmed: %t at sequence %d, with %d containers and %d omitted, of %d",
					pod, data.Trimmed, m.Seq, kept, omitted, pod.OversizedContainers)
			}
		}
	}
}
