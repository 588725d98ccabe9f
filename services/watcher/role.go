package watcher

import (
	"context"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
)

// These keys are stored in the metadata of every marker. They say which cluster and which process wrote it.
const (
	metadataUID     = "uid"
	metadataCA      = "ca"
	metadataProcess = "process"
)

// linger is about long enough for a busy watch to finish its round of changes, so that they share one append.
const linger = 5 * time.Millisecond

// role returns this cluster's part of the stream.
func (w *watcher) role() journal.Role {
	return journal.Role{
		Name:   journal.WatcherRolePrefix + w.cfg.Cluster,
		Events: "taskwire." + w.cfg.Cluster + ".>",
		Metadata: map[string]string{
			metadataUID:     w.identity.UID,
			metadataCA:      w.identity.CA,
			metadataProcess: w.process.Name,
		},
		ObserveBeforeTakeover: w.usesLease(),
		Linger:                linger,
		Accept:                w.refuseOtherCluster,
	}
}

// refuseOtherCluster is given the metadata of the role's last writer. It returns an error if that writer watched a
// different cluster under our name: taking over its state would mix up the two clusters.
func (w *watcher) refuseOtherCluster(metadata map[string]string) error {
	other := identityIn(metadata)
	isUnknown := other.CA == ""
	if isUnknown || other.Same(w.identity) {
		return nil
	}
	return usage.Errorf("--cluster: the name %q belongs to another cluster on this stream "+
		"(identity %s; this one is %s): give each cluster a name of its own", w.cfg.Cluster, other, w.identity)
}

// warnOfOtherNames logs a warning if this cluster is also on the stream under another name. That is no error, since a
// cluster may be renamed, or be split between watchers by namespace.
func (w *watcher) warnOfOtherNames(ctx context.Context) {
	roles, _ := w.stream.RoleMetadata(ctx) // If this fails, only the warning is lost.
	for role, metadata := range roles {
		name, isWatcher := strings.CutPrefix(role, journal.WatcherRolePrefix)
		if !isWatcher || name == w.cfg.Cluster {
			continue
		}
		if identityIn(metadata).Same(w.identity) {
			w.cfg.Log.Warn().Msgf("--cluster: this cluster is also on the stream as %q; "+
				"the archive files an object that both names watch under whichever spoke last", name)
		}
	}
}

func identityIn(metadata map[string]string) cluster.Identity {
	return cluster.Identity{UID: metadata[metadataUID], CA: metadata[metadataCA]}
}
