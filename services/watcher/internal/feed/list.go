package feed

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/taskwire/taskwire/internal/normalize"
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
	return s.list(ctx, "", normalize.Origin{Initial: s.atStart}, nil)
}

// reconcile goes back as far as the API server can after a 410, and publishes
// the net changes. Watching on from there recovers pods that a list at the
// present would miss.
func (s *source) reconcile(ctx context.Context, expired error) error {
	origin, announce := normalize.Origin{Reconstructed: true}, s.gap("The API server no longer had the changes since the last one read.")
	// Events have no bookmarks, so a quiet watch of them expires as a matter of
	// course. If it was current a moment ago, the list finds all that it would have.
	if s.resource.Name == "events" && time.Since(time.UnixMilli(s.current.Load())) < 2*time.Second {
		announce = nil
	}
	if oldest := oldestVersion.FindStringSubmatch(expired.Error()); oldest != nil {
		// Only the server's own word gives that version up: a broken connection or a busy moment does not.
		err := s.list(ctx, oldest[1], origin, announce)
		if !errors.As(err, new(*apierrors.StatusError)) || apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err) {
			return err
		}
		s.feed.Log.Debug().Err(err).Str("resource", s.key).Msg("cannot list at the oldest version")
	}
	return s.list(ctx, "", origin, announce)
}

// gap returns a function that reports a gap from the position until it is called.
// Each list reports its own: one that replaces a failed list skips more.
func (s *source) gap(reason string) func() {
	return func() { s.feed.Gap(s.resource.String(), reason, time.UnixMilli(s.current.Load())) }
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
	listed, current := map[string]bool{}, time.Now()
	if version != "" {
		current = time.Time{} // What came after that version is still to be read.
	}
	for more := true; more; more = opts.Continue != "" {
		page, info, err := s.page(ctx, opts)
		if err != nil {
			return err
		}
		if begun != nil {
			begun()
			begun = nil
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
	err := s.feed.each(ctx, s.resource.Kind, listed, func(k normalize.KnownObject) bool {
		// An owner that was fetched can be newer than the list.
		return s.covers(k) && !normalize.Older(version, k.ResourceVersion)
	}, s.feed.core.MarkGone)
	if err != nil {
		return err
	}
	s.advance(version, current)
	s.doubt = none
	s.start.Do(func() { close(s.started) })
	return nil
}

func (s *source) page(ctx context.Context, opts metav1.ListOptions) (runtime.Object, metav1.ListInterface, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	page, err := s.client.List(ctx, opts)
	if err != nil {
		return nil, nil, err
	}
	info, err := meta.ListAccessor(page)
	return page, info, err
}
