package feed

// This file reads a list from the API server, page by page.

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
)

const (
	// pageSize is half of kubectl's, because two pages are in memory at a time.
	pageSize    = 250
	pageTimeout = time.Minute
	// pageShrinkFactor divides the size of a list's pages when one has too many bytes.
	pageShrinkFactor = 4
)

// listPage is one answer to a list request.
type listPage struct {
	items runtime.Object
	meta  metav1.ListInterface
}

// eachPage calls handle with each page of a list, in order. The next page is fetched while one is handled, so that the
// watcher and the API server do not wait for each other.
func (rw *resourceWatch) eachPage(ctx context.Context, opts metav1.ListOptions, handle func(listPage) error) error {
	pages := make(chan listPage)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(pages)
		return rw.fetchPages(ctx, opts, pages)
	})
	group.Go(func() error {
		for page := range pages {
			if err := handle(page); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

func (rw *resourceWatch) fetchPages(ctx context.Context, opts metav1.ListOptions, pages chan<- listPage) error {
	opts.Limit = pageSize
	for {
		page, err := rw.fetchPage(ctx, opts)
		if cluster.IsTooLarge(err) && opts.Limit > 1 {
			opts.Limit = max(opts.Limit/pageShrinkFactor, 1)
			continue
		}
		if err != nil {
			return err
		}

		opts.Continue = page.meta.GetContinue()
		select {
		case pages <- page:
		case <-ctx.Done():
			return ctx.Err()
		}
		if opts.Continue == "" {
			return nil
		}
		// The continue token holds the resourceVersion, and the server refuses a request that has both.
		opts.ResourceVersion = ""
		opts.ResourceVersionMatch = ""
	}
}

func (rw *resourceWatch) fetchPage(ctx context.Context, opts metav1.ListOptions) (listPage, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()

	items, err := rw.clientFor(rw.namespace).List(ctx, opts)
	if err != nil {
		return listPage{}, err
	}
	pageMeta, err := meta.ListAccessor(items)
	return listPage{items: items, meta: pageMeta}, err
}
