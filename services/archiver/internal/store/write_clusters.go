package store

import "github.com/taskwire/taskwire/services/archiver/internal/storable"

// upsertLastHeard records when each cluster's watcher last published an event or a
// heartbeat. The overview uses it to say whether a cluster's records are fresh.
const upsertLastHeard = `
INSERT INTO taskwire.feeds (cluster, heard_at)
SELECT *
FROM unnest($1::text[], $2::timestamptz[])
ON CONFLICT (cluster) DO UPDATE SET heard_at = excluded.heard_at`

func lastHeardRows(all []Entry) []row {
	var entries []*Entry
	for i := range all {
		if e := &all[i]; e.SetAsideReason == nil && !e.isRepeat {
			entries = append(entries, e)
		}
	}

	cluster := func(e *Entry) string { return e.watcherCluster }
	return rowsByKey(entries, cluster, func(h history) row {
		e := h.latest()
		return row{storable.Key(e.watcherCluster), e.Stored()}
	})
}
