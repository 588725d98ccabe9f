package store

import (
	"cmp"
	"time"

	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

// upsertRuns records when containers started and crashed. A pod's event shows only a
// container's present run and its last exit, so each adds to what is known and takes
// nothing away. It returns rows for [staleLosses].
const upsertRuns = `
INSERT INTO taskwire.container_runs AS old (pod_uid, container, run, started_at, crashed_at)
SELECT pod_uid, container, run, min(started_at), min(crashed_at)
FROM unnest($1::text[], $2::text[], $3::integer[], $4::timestamptz[], $5::timestamptz[])
	AS incoming (pod_uid, container, run, started_at, crashed_at)
GROUP BY pod_uid, container, run
ON CONFLICT (pod_uid, container, run) DO UPDATE SET
	started_at = least(old.started_at, excluded.started_at),
	crashed_at = least(old.crashed_at, excluded.crashed_at)
WHERE excluded.started_at < coalesce(old.started_at, 'infinity')
	OR excluded.crashed_at < coalesce(old.crashed_at, 'infinity')
RETURNING pod_uid, taskwire.seconds(least(started_at, crashed_at))`

// runRows returns what each of the pods' events says about the runs of their containers.
// A task that is not meant to finish loses nothing, so its runs are left out.
func runRows(entries []*Entry) []row {
	var rows []row
	for _, e := range entries {
		if e.kind() != events.KindPod || e.task() == nil || e.task().LongRunning {
			continue
		}
		pod := e.event.Data.Pod
		for i := range pod.Containers {
			rows = append(rows, containerRunRows(pod, &pod.Containers[i])...)
		}
	}
	return rows
}

// containerRunRows returns a container's last run and its present one, if it has been
// restarted or may yet be. A sidecar holds up no work, and has none.
func containerRunRows(pod *events.Pod, container *events.Container) []row {
	exit := container.Exit
	policyRestarts := cmp.Or(container.RestartPolicy, pod.RestartPolicy) != "Never"
	mayBeRestarted := isCrash(exit) && !pod.State.Ended() && (policyRestarts || exit.RestartAction != "")
	if container.Role == events.RoleSidecar || (container.Restarts == 0 && !mayBeRestarted) {
		return nil
	}

	var rows []row
	add := func(run int, startedAt, crashedAt time.Time) {
		if times.Latest(startedAt, crashedAt).IsZero() {
			return
		}
		rows = append(rows, row{
			storable.Key(pod.UID),        // pod_uid
			storable.Key(container.Name), // container
			run,                          // run
			nullableTime(startedAt),      // started_at
			nullableTime(crashedAt),      // crashed_at
		})
	}
	switch {
	case isCrash(exit):
		// On a busy node the kubelet may not say when a run ended. The next start stands in for that.
		add(exit.Run, exit.StartedAt, cmp.Or(exit.FinishedAt, container.StartedAt))
	case exit != nil:
		add(exit.Run, exit.StartedAt, time.Time{})
	}
	if container.State == events.ContainerRunning {
		add(container.Restarts+1, container.StartedAt, time.Time{})
	}
	return rows
}

// isCrash reports whether a container ended badly without being told to. exit may be nil.
func isCrash(exit *events.Exit) bool {
	return exit != nil && !exit.Interrupted && !ptr.Equal(exit.Code, new(0))
}
