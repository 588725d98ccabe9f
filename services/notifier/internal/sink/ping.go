package sink

import (
	"context"
	"net/http"
)

// Pinger calls the URL of a dead man's switch: an outside monitor that raises an alarm when the calls stop.
type Pinger struct {
	endpoint endpoint
}

// NewPinger checks an address, but does not call it. Its error is the end of a sentence, which the caller starts
// with the name of the setting.
func NewPinger(address string) (*Pinger, error) {
	endpoint, err := newEndpoint(address)
	if err != nil {
		return nil, err
	}
	return &Pinger{endpoint: endpoint}, nil
}

// Ping makes one GET request.
func (p *Pinger) Ping(ctx context.Context) error {
	_, err := p.endpoint.call(ctx, http.MethodGet, nil, nil)
	return err
}
