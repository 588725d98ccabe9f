package store

import "context"

type scopeKey struct{}

// WithScope limits every read with this context to the namespaces.
func WithScope(ctx context.Context, namespaces []string) context.Context {
	return context.WithValue(ctx, scopeKey{}, append([]string{}, namespaces...))
}
