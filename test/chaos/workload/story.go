package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
)

// story is one task's writes, in order.
type story []func(context.Context) error

// stepsPerStory is about the mean.
const stepsPerStory = 5

// plot is what becomes of a pod.
type plot int

const (
	succeeds plot = iota
	restartsThenSucceeds
	fails
	isStopped
	keepsRunning
)

// author makes up one writer's stories.
type author struct {
	*Driver
	rand   *rand.Rand
	prefix string
	named  int
}

func (a *author) name(kind string) string {
	a.named++
	return fmt.Sprintf("%s-%s-%d", a.prefix, kind, a.named)
}

func (a *author) any() story {
	var p plot
	switch n := a.rand.IntN(100); {
	case n < 40:
		p = succeeds
	case n < 65:
		p = restartsThenSucceeds
	case n < 77:
		p = fails
	case n < 97:
		p = isStopped
	default:
		p = keepsRunning
	}
	tell := a.barePod
	if a.rand.IntN(3) == 0 {
		tell = a.job
	}
	s := tell(p)
	if p != keepsRunning && a.rand.IntN(30) == 0 {
		return s[:len(s)-1] // Its last object stays, for later lists to find.
	}
	return s
}

func (a *author) barePod(p plot) story {
	pod := a.newPod(p, nil)
	return append(append(story{pod.create, pod.run}, pod.ending(p)...), pod.removal(p)...)
}

func (a *author) job(p plot) story {
	size := 1 + a.rand.IntN(2)
	job := a.newJob(size)
	var creations, runs, endings, removals story
	for range size {
		pod := a.newPod(p, job)
		creations, runs = append(creations, pod.create), append(runs, pod.run)
		endings, removals = append(endings, pod.ending(p)...), append(removals, pod.removal(p)...)
	}
	s := append(append(story{job.create}, creations...), runs...)
	switch p {
	case keepsRunning:
		return s
	case isStopped: // As the garbage collector does it: the Job, then its pods.
		s = append(append(s, job.remove), endings...)
	case fails:
		s = append(append(s, endings...), job.fail, job.remove)
	default:
		s = append(append(s, endings...), job.complete, job.remove)
	}
	return append(s, removals...)
}
