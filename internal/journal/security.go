package journal

import (
	"crypto/tls"
	"errors"
	"os"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/taskwire/taskwire/internal/util/usage"
)

// securityOptions returns the client's options for logging in and for TLS. It tries
// each file first, so that a wrong path is reported with the flag that gave it. The
// client reads the files again at each reconnect, so they can be rotated.
func securityOptions(cfg Config) ([]nats.Option, error) {
	if cfg.Credentials != "" && cfg.NKey != "" {
		return nil, usage.Errorf("--nats-creds and --nats-nkey are two ways to log in: give one")
	}

	var options []nats.Option
	if cfg.Credentials != "" {
		if err := checkCredentialsFile(cfg.Credentials); err != nil {
			return nil, usage.Errorf("--nats-creds: %w: give the path of a .creds file", err)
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
		trustCA := nats.RootCAs(cfg.CA)
		if err := trustCA(&nats.Options{}); err != nil {
			return nil, usage.Errorf("--nats-ca: %w: give the path of a PEM certificate", err)
		}
		options = append(options, trustCA)
	}
	if cfg.Cert != "" || cfg.Key != "" {
		if _, err := tls.LoadX509KeyPair(cfg.Cert, cfg.Key); err != nil {
			return nil, usage.Errorf("--nats-cert and --nats-key: %w: "+
				"give the paths of a PEM certificate and its key", err)
		}
		options = append(options, nats.ClientCert(cfg.Cert, cfg.Key))
	}
	return options, nil
}

func checkCredentialsFile(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if !strings.Contains(string(content), "JWT") {
		return errors.New("the file holds no user JWT")
	}
	return nil
}

// explainConnectError turns a failed login or TLS handshake into a usage error, since
// trying again would not help. It returns any other error as it is.
func explainConnectError(err error) error {
	switch {
	case isLoginRefused(err):
		return usage.Errorf("--nats-url: the server refused the login: " +
			"put a user and password in the URL, or give --nats-creds or --nats-nkey")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return usage.Errorf("--nats-ca: %w: give the certificate of the authority that signed the server's", err)
	case errors.Is(err, nats.ErrSecureConnWanted):
		return usage.Errorf("--nats-url: the server does not offer TLS: " +
			"turn it on there, or leave out tls://, --nats-ca and --nats-cert")
	case isClientCertificateRefused(err):
		return usage.Errorf("--nats-cert: the server wants a client certificate that it trusts: " +
			"give --nats-cert and --nats-key")
	}
	return err
}

func isLoginRefused(err error) bool {
	return errors.Is(err, nats.ErrAuthorization) ||
		errors.Is(err, nats.ErrAuthExpired) ||
		errors.Is(err, nats.ErrNkeysNotSupported)
}

// isClientCertificateRefused goes by the text, because crypto/tls does not export
// the type of the alerts that it receives from a server.
func isClientCertificateRefused(err error) bool {
	text := err.Error()
	return strings.Contains(text, "certificate required") ||
		strings.Contains(text, "bad certificate") ||
		strings.Contains(text, "unknown certificate authority")
}
