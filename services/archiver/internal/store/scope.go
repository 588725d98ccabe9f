package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

type scopeKey struct{}

// WithScope limits every read with this context to the namespaces.
func WithScope(ctx context.Context, namespaces []string) context.Context {
	return context.WithValue(ctx, scopeKey{}, append([]string{}, namespaces...))
}

func scopeOf(ctx context.Context) (namespaces []string, limited bool) {
	namespaces, limited = ctx.Value(scopeKey{}).([]string)
	return namespaces, limited
}

const inScope = `namespace = ANY(@scope::text[])`

// scoped is AND and the condition if the caller has a scope, and otherwise empty.
func scoped(ctx context.Context, visible string, args pgx.NamedArgs) string {
	namespaces, limited := scopeOf(ctx)
	if !limited {
		return ""
	}
	args["scope"] = namespaces
	return " AND " + visible
}
