package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// A scope is the namespaces that a caller may see. It travels in the context, and
// every query that reads namespaced rows must apply it with andInScope.

type scopeKey struct{}

// WithScope limits every read with this context to the namespaces. An empty list
// allows none.
func WithScope(ctx context.Context, namespaces []string) context.Context {
	// The copy is never nil, which Postgres would get as NULL.
	return context.WithValue(ctx, scopeKey{}, append([]string{}, namespaces...))
}

// scopeOf returns false for a caller who may see everything.
func scopeOf(ctx context.Context) (namespaces []string, limited bool) {
	namespaces, limited = ctx.Value(scopeKey{}).([]string)
	return namespaces, limited
}

// namespaceInScope is the usual condition for a row to be visible.
const namespaceInScope = `namespace = ANY(@scope::text[])`

// andInScope returns SQL to append to a WHERE clause. If the caller has a scope,
// that is " AND " and the condition, whose argument @scope it adds to args.
// Otherwise it is empty.
func andInScope(ctx context.Context, condition string, args pgx.NamedArgs) string {
	namespaces, limited := scopeOf(ctx)
	if !limited {
		return ""
	}
	args["scope"] = namespaces
	return " AND " + condition
}
