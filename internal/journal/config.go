package journal

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/util/usage"
)

// The retention of a stream that we create. Whichever is reached first applies.
const (
	DefaultMaxAge   = 7 * 24 * time.Hour
	DefaultMaxBytes = 10 << 30
)

// maxReplicas is JetStream's own limit.
const maxReplicas = 5

var natsSchemes = []string{"nats", "tls", "ws", "wss"}

// Config says how to reach JetStream.
type Config struct {
	// URL is a server's address, or several separated by commas.
	URL string
	// Credentials and NKey are the paths of a .creds file or of a user's seed.
	Credentials, NKey string
	// CA is the path of the certificate to trust; Cert and Key are for mutual TLS.
	CA, Cert, Key string
	// Domain is the JetStream domain, for a server reached through a leaf node.
	Domain string

	// Replicas, MaxAge and MaxBytes apply only if the stream has to be created.
	// Zero means 3 on a cluster and 1 otherwise, 7 days, and 10 GiB.
	Replicas int
	MaxAge   time.Duration
	MaxBytes int64
}

// Addresses checks the settings, and returns their URLs without credentials, for logs.
func Addresses(cfg Config) (string, error) {
	addresses, err := addressesWithoutCredentials(cfg.URL)
	if err != nil {
		return "", err
	}
	if err := checkStreamSettings(cfg); err != nil {
		return "", err
	}
	_, err = securityOptions(cfg)
	return addresses, err
}

// addressesWithoutCredentials turns "user:secret@a:4222, tls://b" into "nats://a:4222,tls://b".
func addressesWithoutCredentials(list string) (string, error) {
	var addresses []string
	for address := range strings.SplitSeq(list, ",") {
		address = strings.TrimSpace(address)
		if !strings.Contains(address, "://") {
			address = "nats://" + address
		}

		parsed, err := url.Parse(address)
		if err != nil || parsed.Hostname() == "" || !slices.Contains(natsSchemes, parsed.Scheme) {
			// The error does not quote the address, which may hold a password.
			return "", usage.Errorf("--nats-url is not a NATS address: " +
				"write it like nats://127.0.0.1:4222, with commas between several")
		}
		addresses = append(addresses, parsed.Scheme+"://"+parsed.Host)
	}
	return strings.Join(addresses, ","), nil
}

func checkStreamSettings(cfg Config) error {
	if cfg.Replicas < 0 || cfg.Replicas > maxReplicas {
		return usage.Errorf("--nats-replicas must be from 1 to 5, or 0 for 3 on a cluster and 1 on a single server")
	}
	if cfg.MaxAge < 0 || cfg.MaxBytes < 0 {
		return usage.Errorf("--retention and --retention-bytes cannot be negative: " +
			"write them like 168h and 10737418240")
	}
	if strings.ContainsAny(cfg.Domain, ".*> \t") {
		return usage.Errorf("--nats-domain is not a JetStream domain: use one word, like hub")
	}
	return nil
}
