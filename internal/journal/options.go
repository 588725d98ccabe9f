package journal

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/taskwire/taskwire/internal/util/usage"
)

// Addresses checks the settings, and returns their URLs without credentials, for logs.
func Addresses(cfg Config) (string, error) {
	var clean []string
	for address := range strings.SplitSeq(cfg.URL, ",") {
		if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
			address = "nats://" + address
		}
		u, err := url.Parse(address)
		if err != nil || u.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			// The value is left out: it may hold a password.
			return "", usage.Errorf("--nats-url is not a NATS address: write it like nats://127.0.0.1:4222, with commas between several")
		}
		clean = append(clean, u.Scheme+"://"+u.Host)
	}
	if cfg.Replicas < 0 || cfg.Replicas > 5 {
		return "", usage.Errorf("--nats-replicas must be from 1 to 5, or 0 for 3 on a cluster and 1 on a single server")
	}
	if cfg.MaxAge < 0 || cfg.MaxBytes < 0 {
		return "", usage.Errorf("--retention and --retention-bytes cannot be negative: write them like 168h and 10737418240")
	}
	if strings.ContainsAny(cfg.Domain, ".*> \t") {
		return "", usage.Errorf("--nats-domain is not a JetStream domain: use one word, like hub")
	}
	_, err := security(cfg)
	return strings.Join(clean, ","), err
}

// security is the options for logging in and for TLS. The client reads the
// files again at each reconnect, so they can be rotated.
func security(cfg Config) ([]nats.Option, error) {
	var options []nats.Option
	if cfg.Credentials != "" {
		if cfg.NKey != "" {
			return nil, usage.Errorf("--nats-creds and --nats-nkey are two ways to log in: give one")
		}
		if content, err := os.ReadFile(cfg.Credentials); err != nil || !strings.Contains(string(content), "JWT") {
			return nil, usage.Errorf("--nats-creds: %w: give the path of a .creds file", cmp.Or(err, errors.New("the file holds no user JWT")))
		}
		options = append(options, nats.UserCredentials(cfg.Credentials))
	}
	if cfg.NKey != "" {
		option, err := nats.NkeyOptionFromSeed(cfg.NKey)
		if err != nil {
			return nil, usage.Errorf("--nats-nkey: %w: give the path of a file with a user's seed", err)
		}
		options = append(options, option)
	}
	if cfg.CA != "" {
		if err := nats.RootCAs(cfg.CA)(&nats.Options{}); err != nil {
			return nil, usage.Errorf("--nats-ca: %w: give the path of a PEM certificate", err)
		}
		options = append(options, nats.RootCAs(cfg.CA))
	}
	if cfg.Cert != "" || cfg.Key != "" {
		if _, err := tls.LoadX509KeyPair(cfg.Cert, cfg.Key); err != nil {
			return nil, usage.Errorf("--nats-cert and --nats-key: %w: give the paths of a PEM certificate and its key", err)
		}
		options = append(options, nats.ClientCert(cfg.Cert, cfg.Key))
	}
	return options, nil
}

// refusal turns an error that waiting will not mend into a usage error.
func refusal(err error) error {
	switch {
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrAuthExpired), errors.Is(err, nats.ErrNkeysNotSupported):
		return usage.Errorf("--nats-url: the server refused the login: put a user and password in the URL, or give --nats-creds or --nats-nkey")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return usage.Errorf("--nats-ca: %w: give the certificate of the authority that signed the server's", err)
	case errors.Is(err, nats.ErrSecureConnWanted):
		return usage.Errorf("--nats-url: the server does not offer TLS: turn it on there, or leave out tls://, --nats-ca and --nats-cert")
	case err != nil && (strings.Contains(err.Error(), "certificate required") || strings.Contains(err.Error(), "bad certificate") || strings.Contains(err.Error(), "unknown certificate authority")):
		return usage.Errorf("--nats-cert: the server wants a client certificate that it trusts: give --nats-cert and --nats-key")
	}
	return err
}
