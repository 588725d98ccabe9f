package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"net/http"
	"time"

	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/internal/util/usage"
)

const (
	// identifyTimeout bounds one try to read the cluster's UID.
	identifyTimeout = 10 * time.Second
	// caHashBytes is how much of a SHA-256 sum goes into Identity.CA. That hash is stored in the journal's markers.
	caHashBytes = 16
)

// Identity tells clusters apart, whatever they are named.
type Identity struct {
	// UID is that of the kube-system namespace. It is empty if we may not read that.
	UID string
	// CA is a hash of the certificate authority, or of the server's address if there is none.
	CA string
}

// Same reports whether two identities are of one cluster. It compares their UIDs if both have one.
func (id Identity) Same(other Identity) bool {
	if id.UID != "" && other.UID != "" {
		return id.UID == other.UID
	}
	return id.CA == other.CA
}

// String returns the UID, or else the hash of the certificate authority.
func (id Identity) String() string { return cmp.Or(id.UID, id.CA) }

// Identify waits for the API server, and asks which cluster it is. It gives up with a usage error if the kubeconfig's
// credentials or certificates are wrong, since waiting would not help.
func (c *Cluster) Identify(ctx context.Context, log zerolog.Logger) (Identity, error) {
	config := rest.CopyConfig(c.config)
	if err := rest.LoadTLSFiles(config); err != nil {
		return Identity{}, usage.Errorf("--kubeconfig: %w: mend the paths of its certificates", err)
	}
	sum := sha256.Sum256([]byte(cmp.Or(string(config.CAData), c.Server)))
	id := Identity{CA: hex.EncodeToString(sum[:caHashBytes])}

	err := retry.Until(ctx, log, "the API server at "+c.Server, func() error {
		var err error
		id.UID, err = c.readUID(ctx)
		return err
	})
	return id, err
}

// readUID returns the UID of the kube-system namespace, or an empty string if we may not read it.
func (c *Cluster) readUID(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, identifyTimeout)
	defer cancel()

	system, err := c.Client.GetNamespace(ctx, metav1.NamespaceSystem)
	if apierrors.IsForbidden(err) {
		// A server that is starting refuses everyone, so ask again once it is ready.
		if err := c.Ready(ctx); err != nil {
			return "", err
		}
		system, err = c.Client.GetNamespace(ctx, metav1.NamespaceSystem)
	}

	switch {
	case err == nil:
		return string(system.UID), nil
	case apierrors.IsForbidden(err):
		return "", nil
	case apierrors.IsUnauthorized(err):
		return "", usage.Errorf(
			"--kubeconfig: the API server at %s refused the credentials: log in again, until kubectl works", c.Server)
	case needsNewLogin(err):
		return "", usage.Errorf("--kubeconfig: %w: log in again, and let the watcher write to the file", err)
	case isTLSMismatch(err):
		return "", usage.Errorf("--kubeconfig: %w: check the cluster's server and certificate-authority", err)
	}
	return "", err
}

// isTLSMismatch reports whether the server has a certificate that we do not trust, or does not speak TLS at all.
func isTLSMismatch(err error) bool {
	var untrusted *tls.CertificateVerificationError
	return errors.As(err, &untrusted) || errors.Is(err, http.ErrSchemeMismatch)
}
