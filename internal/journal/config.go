package journal

import "time"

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
