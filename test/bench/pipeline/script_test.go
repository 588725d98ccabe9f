//go:build bench

package pipeline

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// The steps of a pod's life. Each is one change, and makes one pod event.
const (
	stepCreated = iota
	stepScheduled
	stepRunning
	stepEnded
	stepDeleted

	stepsPerPod
)

// script describes the changes that a playback serves. Pods go through their lives in waves: all the pods of a wave
// are created, then all are scheduled, and so on. The next wave begins when they have all been deleted.
type script struct {
	*recording
	pods        int
	podsPerWave int
	podsPerJob  int
	// failEvery makes the pods of one Job in so many fail. With zero, none fails.
	failEvery int
	// changesPerSecond paces the pod changes, and makes Jobs come and go too. With zero, the changes are sent as fast
	// as they are read, and all Jobs exist from the start.
	changesPerSecond float64
}

// podChanges is the number of pod changes, without the extra one that marks the end.
func (s script) podChanges() int { return s.pods * stepsPerPod }

// podResource is what the playback serves for pods: an empty list, and then their changes.
func (s script) podResource() scriptedResource {
	return scriptedResource{
		list:             encodePodList(listVersion),
		changes:          s.podChanges() + 1,
		changesPerSecond: s.changesPerSecond,
		change:           s.podChange,
	}
}

// podChange returns change number i. After the last comes one more, which creates a pod in the namespace "end": a
// reader that has seen that pod has seen everything.
func (s script) podChange(i int, version string) (watch.EventType, []byte) {
	eventType, pod := s.changedPod(i)
	pod.ResourceVersion = version
	if i == s.podChanges() {
		pod.Namespace = "end"
		pod.OwnerReferences = nil
	}
	return eventType, encodeProtobuf("v1", "Pod", pod)
}

// changedPod returns the pod after change number i.
func (s script) changedPod(i int) (watch.EventType, *corev1.Pod) {
	changesPerWave := s.podsPerWave * stepsPerPod
	wave := i / changesPerWave
	indexInWave := i % changesPerWave
	number := wave*s.podsPerWave + indexInWave%s.podsPerWave
	step := indexInWave / s.podsPerWave

	eventType := watch.Modified
	switch step {
	case stepCreated:
		eventType = watch.Added
	case stepDeleted:
		eventType = watch.Deleted
	}
	return eventType, s.copyPod(s.recordedPod(number, step), number, s.podsPerJob)
}

// recordedPod returns the recorded pod that the pod with this number looks like at a step of its life.
func (s script) recordedPod(number, step int) *corev1.Pod {
	switch step {
	case stepCreated:
		return s.created
	case stepScheduled:
		return s.scheduled
	case stepRunning:
		return s.running
	}

	job := number / s.podsPerJob
	if s.failEvery > 0 && job%s.failEvery == 0 {
		return s.failed
	}
	return s.succeeded
}

// jobResource is what the playback serves for Jobs. In a paced script the list has the Jobs of the first two waves,
// and the changes keep pace with the pods'. Otherwise the list has every Job, and nothing changes.
func (s script) jobResource() scriptedResource {
	jobs := s.pods / s.podsPerJob
	if s.changesPerSecond == 0 {
		return scriptedResource{list: s.encodeJobList(jobs)}
	}

	const changesPerJob = 2 // It is created and deleted.
	return scriptedResource{
		list:             s.encodeJobList(2 * s.podsPerWave / s.podsPerJob),
		changes:          changesPerJob * jobs,
		changesPerSecond: s.changesPerSecond * changesPerJob / stepsPerPod / float64(s.podsPerJob),
		change:           s.jobChange,
	}
}

// jobChange returns change number i. Even changes create the Jobs of the wave after next, and odd ones delete those
// of the previous wave. The first wave has no previous one, so it sends bookmarks in place of the deletions.
func (s script) jobChange(i int, version string) (watch.EventType, []byte) {
	jobsPerWave := s.podsPerWave / s.podsPerJob
	current := i / 2

	eventType := watch.Added
	number := current + 2*jobsPerWave
	if i%2 == 1 {
		eventType = watch.Deleted
		number = current - jobsPerWave
	}
	if number < 0 {
		eventType = watch.Bookmark
	}

	job := s.copyJob(number, s.podsPerJob)
	job.ResourceVersion = version
	return eventType, encodeProtobuf("batch/v1", "Job", job)
}

// encodeJobList encodes a list of the first n Jobs.
func (s script) encodeJobList(n int) []byte {
	list := &batchv1.JobList{ListMeta: metav1.ListMeta{ResourceVersion: listVersion}}
	for i := range n {
		job := s.copyJob(i, s.podsPerJob)
		job.ResourceVersion = listVersion
		list.Items = append(list.Items, *job)
	}
	return encodeProtobuf("batch/v1", "JobList", list)
}

// encodePodList encodes an empty list with the given resource version.
func encodePodList(version string) []byte {
	return encodeProtobuf("v1", "PodList", &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: version}})
}
