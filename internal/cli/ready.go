package cli

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/util/usage"
)

// maxReadinessBytes is how much is read of a service's reason for not being ready.
const maxReadinessBytes = 4096

// readyCommand is the health check for a container, whose image has no other HTTP client.
func (a *app) readyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ready",
		Short: "Exit with 0 if a running service is ready, or say why it is not",
		Args:  cobra.NoArgs,
	}
	listen := cmd.Flags().String("listen", defaultArchiverAddress, "the `address` that the service listens on")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return checkReady(cmd.Context(), *listen)
	}
	return cmd
}

// checkReady returns nil if the service that listens on an address is ready.
func checkReady(ctx context.Context, listen string) error {
	ctx, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	request, err := newReadinessRequest(ctx, listen)
	if err != nil {
		return usage.Errorf("--listen: %q is not an address: write it like %s", listen, defaultArchiverAddress)
	}

	var direct http.Transport // Unlike the default transport, it ignores HTTP_PROXY.
	response, err := direct.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("no service answers at %s (%w): start it, or correct --listen", listen, err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}

	// The service is not ready, whether or not the reason can be read.
	reason, _ := io.ReadAll(io.LimitReader(response.Body, maxReadinessBytes))
	return fmt.Errorf("not ready: %s", strings.TrimSpace(string(reason)))
}

// newReadinessRequest returns the request for /readyz. A service that listens on every interface, as with ":8470" or
// "0.0.0.0:8470", is reached over loopback.
func newReadinessRequest(ctx context.Context, listen string) (*http.Request, error) {
	host, port, err := net.SplitHostPort(listen)
	if err != nil {
		return nil, err
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(host, port)+"/readyz", nil)
}
