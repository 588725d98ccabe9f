// Package storm injects faults into a deployment, in a random order that a seed decides.
//
// Each part of the deployment is a target with its own list of faults (targets.go). A target gets one fault at a time,
// and recovers before the next. Most targets get their faults concurrently, so faults on different targets overlap.
package storm

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/taskwire/taskwire/test/chaos/deployment"
)

// Storm injects rounds of faults.
type Storm struct {
	t          *testing.T
	deployment *deployment.Deployment
	seed       uint64
	only       *regexp.Regexp

	// round is the number of the current round, counting from one.
	round uint64
	// restartOrHang is explained in injector.
	restartOrHang sync.Mutex

	mu sync.Mutex
	// injected counts how often each fault has been injected, by its full name.
	injected map[string]int
}

// New returns a storm of the faults whose full names, such as "watcher/pause", match only. The seed decides the order
// and the length of each target's faults. How they overlap with other targets' depends on the machine's timing.
func New(t *testing.T, d *deployment.Deployment, seed uint64, only *regexp.Regexp) *Storm {
	return &Storm{t: t, deployment: d, seed: seed, only: only, injected: map[string]int{}}
}

// RunRound injects every fault at least once, and returns when the deployment has recovered.
func (s *Storm) RunRound() { s.runRound(concurrentTargets(s.deployment)) }

// RunShortRound is like RunRound, but injects every fault exactly once.
func (s *Storm) RunShortRound() {
	targets := concurrentTargets(s.deployment)
	for i := range targets {
		targets[i].passes = 1
	}
	s.runRound(targets)
}

func (s *Storm) runRound(targets []target) {
	s.round++
	var running sync.WaitGroup
	for i, target := range targets {
		running.Go(func() { s.injectFaults(target, s.newInjector(uint64(i+1))) })
	}
	running.Wait()
	if s.t.Failed() {
		s.t.FailNow()
	}

	in := s.newInjector(0)
	for _, target := range solitaryTargets(s.deployment) {
		s.injectFaults(target, in)
	}

	if s.FaultCount() == 0 {
		s.t.Fatalf("no fault's name matches %q", s.only)
	}
}

// newInjector gives a target its own random source for this round, so that other targets cannot affect what it draws.
func (s *Storm) newInjector(targetNumber uint64) *injector {
	source := rand.NewPCG(s.seed, s.round<<32|targetNumber)
	return &injector{Deployment: s.deployment, t: s.t, rand: rand.New(source), restartOrHang: &s.restartOrHang}
}

// injectFaults goes through a target's faults, in a new random order on each pass.
func (s *Storm) injectFaults(target target, in *injector) {
	for range target.passes {
		for _, i := range in.rand.Perm(len(target.faults)) {
			fault := target.faults[i]
			fullName := target.name + "/" + fault.name
			if !s.only.MatchString(fullName) || s.t.Failed() {
				continue
			}

			// The target works undisturbed for a moment, so that the fault meets work in progress.
			in.waitSeconds(0.5, 2)
			in.Logf("%s begins", fullName)
			fault.inject(in)
			in.Logf("%s ends", fullName)
			target.awaitRecovery()
			in.Logf("%s has recovered", target.name)

			s.mu.Lock()
			s.injected[fullName]++
			s.mu.Unlock()
		}
	}
}

// FaultCount returns how many faults have been injected. It must not be called while a round is running.
func (s *Storm) FaultCount() int {
	total := 0
	for _, count := range s.injected {
		total += count
	}
	return total
}

// Summary lists the faults that were injected, with a line for each target.
func (s *Storm) Summary() string {
	var out strings.Builder
	fmt.Fprintf(&out, "faults:   %d, from seed %d", s.FaultCount(), s.seed)
	previousTarget := ""
	for _, fullName := range slices.Sorted(maps.Keys(s.injected)) {
		targetName, faultName, _ := strings.Cut(fullName, "/")
		if targetName != previousTarget {
			fmt.Fprintf(&out, "\n  %-9s", targetName)
			previousTarget = targetName
		}
		fmt.Fprintf(&out, " %s=%d", faultName, s.injected[fullName])
	}
	return out.String()
}
