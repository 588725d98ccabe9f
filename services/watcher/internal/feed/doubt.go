package feed

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/normalize"
)

// doubt is a reason not to trust a position. A watch from a version that the
// server has not reached, as after an etcd restore, opens well and stays silent.
type doubt int

const (
	none doubt = iota
	afterFailover
	afterOutage
	// holes means that the state itself is incomplete.
	holes
)

// settleDoubt checks the position against the server, and lists if it is no use.
func (s *source) settleDoubt(ctx context.Context) error {
	if s.doubt == holes {
		return s.list(ctx, "", normalize.Origin{Initial: true}, nil)
	}
	ahead, err := s.aheadOfServer(ctx)
	if err == nil && ahead {
		err = s.startOver(ctx)
	}
	if err == nil {
		s.doubt = none
	}
	return err
}

func (s *source) aheadOfServer(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, deadLink)
	defer cancel()
	if s.doubt == afterFailover {
		// A read that is no older than the position is answered at once unless the
		// server is behind it. That spares a new leader even the smallest list.
		quick, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_, err := s.resource.In(cmp.Or(s.namespace, "default")).Get(quick, "taskwire-probe", metav1.GetOptions{ResourceVersion: s.version})
		if err == nil || apierrors.IsNotFound(err) {
			return false, nil
		}
	}
	_, info, err := s.page(ctx, metav1.ListOptions{Limit: 1})
	return err == nil && normalize.Older(info.GetResourceVersion(), s.version), err
}

// startOver believes a restored cluster, although its versions are older than ours.
func (s *source) startOver(ctx context.Context) error {
	if err := s.feed.each(ctx, s.resource.Kind, nil, s.covers, s.feed.core.ResetVersion); err != nil {
		return err
	}
	return s.list(ctx, "", normalize.Origin{Reconstructed: true}, s.gap("The cluster's resourceVersions went backwards, as after an etcd restore."))
}
