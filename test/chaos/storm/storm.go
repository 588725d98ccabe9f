// Package storm plays seeded faults on a rig. Faults on one part follow each
// other in a lane, and the lanes run side by side.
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
	"time"

	"github.com/taskwire/taskwire/test/chaos/rig"
)

// fault does some harm, and undoes it.
type fault struct {
	name string
	play func(*turn)
}

// lane is the faults on one part.
type lane struct {
	part   string
	faults []fault
	// passes is how often a round goes through them, so that lanes end together.
	passes int
	// recovered waits until the part is well again.
	recovered func()
}

// turn is what a fault plays with.
type turn struct {
	*rig.Rig
	rand *rand.Rand
}

// hold lets a fault last a seeded number of seconds.
func (t *turn) hold(shortest, longest float64) {
	time.Sleep(time.Duration((shortest + t.rand.Float64()*(longest-shortest)) * float64(time.Second)))
}

// Storm plays rounds of faults.
type Storm struct {
	t    *testing.T
	rig  *rig.Rig
	seed uint64
	only *regexp.Regexp

	rounds uint64
	mu     sync.Mutex
	played map[string]int
}

// New makes a storm of the faults whose names, like "watcher/pause", match only.
// The seed fixes each lane's order and durations; how lanes meet is up to the machine.
func New(t *testing.T, r *rig.Rig, seed uint64, only *regexp.Regexp) *Storm {
	return &Storm{t: t, rig: r, seed: seed, only: only, played: map[string]int{}}
}

// Round plays every fault at least once; if brief, just once.
func (s *Storm) Round(brief bool) {
	s.rounds++
	var running sync.WaitGroup
	for i, l := range lanes(s.rig) {
		if brief {
			l.passes = 1
		}
		running.Go(func() { s.run(l, uint64(i+1)) })
	}
	running.Wait()
	if s.t.Failed() {
		s.t.FailNow()
	}
	// Alone, because a reader that is away while the stream discards does lose events.
	s.run(lane{"stream", []fault{{"full", fullStream}}, 1, s.rig.AwaitHealth}, 0)
	if s.Faults() == 0 {
		s.t.Fatalf("no fault's name matches %q", s.only)
	}
}

func (s *Storm) run(l lane, number uint64) {
	t := &turn{s.rig, rand.New(rand.NewPCG(s.seed, s.rounds<<32|number))}
	for range l.passes {
		for _, i := range t.rand.Perm(len(l.faults)) {
			name := l.part + "/" + l.faults[i].name
			if !s.only.MatchString(name) || s.t.Failed() {
				continue
			}
			t.hold(0.5, 2) // Calm, so that the next fault meets work in progress.
			s.rig.Note("%s begins", name)
			l.faults[i].play(t)
			s.rig.Note("%s ends", name)
			l.recovered()
			s.rig.Note("%s is well", l.part)
			s.mu.Lock()
			s.played[name]++
			s.mu.Unlock()
		}
	}
}

// Faults counts those played.
func (s *Storm) Faults() (n int) {
	for _, times := range s.played {
		n += times
	}
	return n
}

// Figures lists the faults played, with a line for each part.
func (s *Storm) Figures() string {
	var out strings.Builder
	fmt.Fprintf(&out, "faults:   %d, from seed %d", s.Faults(), s.seed)
	last := ""
	for _, name := range slices.Sorted(maps.Keys(s.played)) {
		part, fault, _ := strings.Cut(name, "/")
		if part != last {
			fmt.Fprintf(&out, "\n  %-9s", part)
		}
		last = part
		fmt.Fprintf(&out, " %s=%d", fault, s.played[name])
	}
	return out.String()
}
