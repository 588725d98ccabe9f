package feed

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	pageSize    = 500
	pageTimeout = time.Minute
)

// oldestVersion finds, in a 410's message, the oldest version that the server
// can still watch from. The wording is no API, so a plain list is the fallback.
var oldestVersion = regexp.MustCompile(`too old resource version: \d+ \((\d+)\)`)

func (s *source) firstList(ctx context.Context) error {
	if err := s.awaitStages(ctx, s.stage); err != nil {
		return err
	}
	return s.list(ctx, "", normalize.Origin{Initial: true}, nil)
}

// reconcile goes back as far as the API server can after a 410, and publishes
// the net changes. Watching on from there recovers pods that a list at the
// present would miss.
func (s *source) reconcile(ctx context.Context, expired error) error {
	origin, announced := normalize.Origin{Reconstructed: true}, false
	announce := func() {
		if !announced {
			s.announceGap("The API server no longer had the changes since the last one read.")
		}
		announced = true
	}
	if oldest := oldestVersion.FindStringSubmatch(expired.Error()); oldest != nil {
		err := s.list(ctx, oldest[1], origin, announce)
		if err == nil || ctx.Err() != nil {
			return err
		}
		s.feed.Log.Debug().Err(err).Str("resource", s.key()).Msg("cannot list at the oldest version")
	}
	return s.list(ctx, "", origin, announce)
}

func (s *source) announceGap(reason string) {
	to := time.Now().UTC().Truncate(time.Millisecond)
	from := s.current.UTC().Truncate(time.Millisecond)
	if from.IsZero() || from.After(to) {
		from = to
	}
	gap := &events.Gap{Resource: s.resource.String(), Reason: reason, From: from, To: to, Seconds: to.Sub(from).Seconds()}
	s.feed.Log.Warn().Str("resource", s.key()).Float64("seconds", gap.Seconds).Msg("a gap in the watch; publishing the net changes")
	s.feed.Metrics.gaps.WithLabelValues(s.feed.Cluster, gap.Resource).Inc()
	s.feed.Announce(events.WatcherGap, gap)
}

// list observes every object as it was at a version, or at the present, and
// then those that are missing. The position moves only at the end. If begun is
// set, it is called once the server has answered.
func (s *source) list(ctx context.Context, version string, origin normalize.Origin, begun func()) error {
	opts := metav1.ListOptions{LabelSelector: s.selector, Limit: pageSize, ResourceVersion: version}
	if version != "" {
		opts.ResourceVersionMatch = metav1.ResourceVersionMatchExact
	}
	s.feed.catchingUp.Add(1)
	defer s.feed.catchingUp.Add(-1)
	listed := map[string]bool{}
	for more := true; more; more = opts.Continue != "" {
		page, info, err := s.page(ctx, opts)
		if err != nil {
			return err
		}
		if begun != nil {
			begun()
		}
		err = meta.EachListItem(page, func(item runtime.Object) error {
			object, ok := item.(metav1.Object)
			if !ok {
				return fmt.Errorf("the list holds a %T", item)
			}
			listed[string(object.GetUID())] = true
			return s.observe(ctx, normalize.Observation{Object: object, Origin: origin}, nil)
		})
		if err != nil {
			return err
		}
		version = info.GetResourceVersion()
		opts.Continue, opts.ResourceVersion, opts.ResourceVersionMatch = info.GetContinue(), "", ""
	}
	err := s.feed.Sweep(ctx, func(k normalize.Known) bool {
		// An owner that was fetched can be newer than the list.
		return s.covers(k) && !listed[k.UID] && !normalize.Older(version, k.ResourceVersion)
	})
	if err != nil {
		return err
	}
	s.feed.sink.Append(nil, journal.Positions{s.key(): version})
	s.position, s.current = version, time.Now()
	s.start.Do(func() { close(s.started) })
	return nil
}

func (s *source) page(ctx context.Context, opts metav1.ListOptions) (runtime.Object, metav1.ListInterface, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	page, err := s.resource.List(ctx, s.namespace, opts)
	if err != nil {
		return nil, nil, err
	}
	info, err := meta.ListAccessor(page)
	return page, info, err
}
