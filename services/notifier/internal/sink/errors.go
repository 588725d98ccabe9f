package sink

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxRetryWait is the longest wait that a service can ask for.
const maxRetryWait = 10 * time.Minute

// Refusal is an error that trying again would not change, such as a revoked token or a deleted channel.
type Refusal struct {
	Reason string
}

func (r *Refusal) Error() string { return r.Reason }

// Throttled is an error that should pass, such as a rate limit or an overloaded server.
type Throttled struct {
	Reason string
	// Wait is the least time to leave before the next try. It is zero if the service did not say.
	Wait time.Duration
	// HeldBack means that the sink made no call, because it knew that the service would reject one. Such a try is
	// not a failure, and does not count towards a rate limit.
	HeldBack bool
}

func (t *Throttled) Error() string { return t.Reason }

// Partial says that a mail server treated a message's recipients differently. The message must not be sent again as
// it is, since those who have it would get it twice.
type Partial struct {
	// Accepted is how many recipients have the message.
	Accepted int
	// Refused will never get it. Deferred may, if it is sent again with their addresses in [Message.OnlyTo].
	Refused, Deferred Rejections
}

func (p *Partial) Error() string {
	return "not every recipient has the mail: " + slices.Concat(p.Refused, p.Deferred).String()
}

// Rejection is a mail server's reply to a recipient that it did not accept.
type Rejection struct {
	Address string
	Reply   string
}

// Rejections are the recipients of one mail that were not accepted.
type Rejections []Rejection

// String gives a line like "<ada@example.com>: 550 no such user".
func (r Rejections) String() string {
	var parts []string
	for _, rejection := range r {
		parts = append(parts, rejection.Address+": "+rejection.Reply)
	}
	return strings.Join(parts, "; ")
}

// Addresses returns the recipients alone.
func (r Rejections) Addresses() []string {
	var addresses []string
	for _, rejection := range r {
		addresses = append(addresses, rejection.Address)
	}
	return addresses
}

// waitAtLeast lengthens the wait of a [*Throttled], and returns any other error unchanged. It is for services that
// give the wait in the body of their response.
func waitAtLeast(err error, wait time.Duration) error {
	if throttled, ok := errors.AsType[*Throttled](err); ok {
		throttled.Wait = max(throttled.Wait, wait)
	}
	return err
}

// parseRetryAfter reads a header like Retry-After, which is a number of seconds or a date. Anything else gives zero.
func parseRetryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseFloat(value, 64); err == nil {
		return retryWait(seconds)
	}
	if date, err := http.ParseTime(value); err == nil {
		return min(time.Until(date), maxRetryWait)
	}
	return 0
}

// retryWait converts a number of seconds from a service to a wait between zero and maxRetryWait.
func retryWait(seconds float64) time.Duration {
	if seconds > 0 { // This is false for NaN too.
		return time.Duration(min(seconds, maxRetryWait.Seconds()) * float64(time.Second))
	}
	return 0
}
