package lease

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestAFailureOfTheLeaseIsLoggedUnlessItIsPartOfAnElection(t *testing.T) {
	var logged strings.Builder
	campaign := &Campaign{cfg: Config{Log: zerolog.New(&logged)}}
	leases := schema.GroupResource{Resource: "leases"}
	denied := apierrors.NewBadRequest("an admission webhook denied it")

	for _, failure := range []error{
		apierrors.NewNotFound(leases, "watcher"),
		apierrors.NewAlreadyExists(leases, "watcher"),
		apierrors.NewConflict(leases, "watcher", errors.New("it has been modified")),
		denied,
		denied,
	} {
		_ = campaign.send(t.Context(), "update", func(context.Context) error { return failure })
	}

	if strings.Count(logged.String(), "\n") != 1 || !strings.Contains(logged.String(), denied.Error()) {
		t.Errorf("want one line with the denial:\n%s", &logged)
	}
}
