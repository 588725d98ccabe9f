package httpapi

import (
	"context"

	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// WithScope limits a request with this context to the namespaces, on every
// route. With none it sees no namespace at all: for a caller who may see
// everything, do not call it.
func WithScope(ctx context.Context, namespaces []string) context.Context {
	return store.WithScope(ctx, namespaces)
}
