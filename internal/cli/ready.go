package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/util/usage"
)

// ready is the health check of a container, whose image has no other HTTP client.
func (a *app) ready() *cobra.Command {
	cmd := &cobra.Command{Use: "ready", Short: "Exit with 0 if a running service is ready, or say why it is not", Args: cobra.NoArgs}
	listen := cmd.Flags().String("listen", archiverAddress, "the `address` that the service listens on")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return askReady(cmd.Context(), *listen) }
	return cmd
}

func askReady(ctx context.Context, listen string) error {
	misset := usage.Errorf("--listen: %q is not an address: write it like %s", listen, archiverAddress)
	host, port, err := net.SplitHostPort(listen)
	if err != nil {
		return misset
	}
	if net.ParseIP(host).IsUnspecified() {
		host = ""
	}
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)+"/readyz", nil)
	if err != nil {
		return misset
	}
	answer, err := new(http.Transport).RoundTrip(request) // Past any proxy.
	if err != nil {
		return fmt.Errorf("no service answers at %s (%w): start it, or correct --listen", listen, err)
	}
	defer answer.Body.Close()
	if answer.StatusCode == http.StatusOK {
		return nil
	}
	why, _ := io.ReadAll(io.LimitReader(answer.Body, 4096)) // The status has said enough.
	return fmt.Errorf("not ready: %s", strings.TrimSpace(string(why)))
}
