package access

import (
	"context"
	"net/http"
)

type isLimitedKey struct{}

// Everything is like [Guard.API], for a handler whose answer cannot be cut down to some
// namespaces. It admits only those who may read them all.
func (g *Guard) Everything(next http.Handler) http.Handler {
	markAsLimited := func(ctx context.Context, _ []string) context.Context {
		return context.WithValue(ctx, isLimitedKey{}, true)
	}
	refuseIfLimited := func(w http.ResponseWriter, r *http.Request) {
		if r.Context().Value(isLimitedKey{}) != nil {
			writeRefusal(w, forbidden("this is only for those who may read every namespace"))
			return
		}
		next.ServeHTTP(w, r)
	}
	return g.API(http.HandlerFunc(refuseIfLimited), markAsLimited)
}
