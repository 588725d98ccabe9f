// Package cluster reaches one Kubernetes API server.
package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"
	"os"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// Cluster is a connection to an API server.
type Cluster struct {
	// Server is its address, with no credentials.
	Server string
	// Context and Namespace are the kubeconfig's, or the pod's own namespace.
	Context, Namespace string
	Client             kubernetes.Interface

	config         *rest.Config
	hidesReadiness atomic.Bool
	dynamic        dynamic.Interface
	metadata       metadata.Interface
}

// Open reads the kubeconfig as kubectl does, or the pod's service account. It
// sends no request.
func Open(kubeconfig, contextName string) (*Cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = kubeconfig, nil
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: contextName})
	raw, err := loader.RawConfig()
	if err != nil {
		return nil, usage.Errorf("--kubeconfig: %w: give the path of a file that kubectl can use", err)
	}
	if _, ok := raw.Contexts[contextName]; contextName != "" && !ok {
		return nil, usage.Errorf("--context: the kubeconfig has no context %q: choose one from kubectl config get-contexts", contextName)
	}
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, usage.Errorf(
			"--kubeconfig: %w: give a kubeconfig that has a current context, or try taskwire up --demo",
			usage.ErrNoCluster)
	}
	if err != nil {
		return nil, usage.Errorf("--kubeconfig: %w: mend the file until kubectl can use it", err)
	}
	// By default a dead connection takes 45 s of the API server's 75 s of history to
	// show. client-go takes these from the environment only.
	for _, variable := range []string{"HTTP2_READ_IDLE_TIMEOUT_SECONDS", "HTTP2_PING_TIMEOUT_SECONDS"} {
		_ = os.Setenv(variable, cmp.Or(os.Getenv(variable), "5")) // It fails only for a bad name.
	}
	config.WarningHandler = rest.NoWarnings{}
	config.UserAgent = "taskwire"
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.DisableCompression = true // Unpacking a list would cost more than decoding it.
	config.QPS = -1                  // Each watch has one request in flight; the server's own fairness rules do the rest.

	c := &Cluster{Server: config.Host, Context: cmp.Or(contextName, raw.CurrentContext), config: config}
	if u, err := url.Parse(config.Host); err == nil && u.User != nil {
		u.User = nil
		c.Server = u.String()
	}
	c.Namespace, _, _ = loader.Namespace()
	var errs [3]error
	c.Client, errs[0] = kubernetes.NewForConfig(config)
	c.dynamic, errs[1] = dynamic.NewForConfig(config)
	c.metadata, errs[2] = metadata.NewForConfig(config)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, usage.Errorf("--kubeconfig: %w: mend the file until kubectl can use it", err)
	}
	return c, nil
}

// Identity tells clusters apart, whatever they are named.
type Identity struct {
	// UID is the kube-system namespace's, if it may be read.
	UID string
	// CA is a hash of the certificate authority, or of the address if there is none.
	CA string
}

// Same compares by UID where both have one.
func (a Identity) Same(b Identity) bool {
	if a.UID != "" && b.UID != "" {
		return a.UID == b.UID
	}
	return a.CA == b.CA
}

// Identify waits for the API server, and asks which cluster it is.
func (c *Cluster) Identify(ctx context.Context, log zerolog.Logger) (Identity, error) {
	config := rest.CopyConfig(c.config)
	if err := rest.LoadTLSFiles(config); err != nil {
		return Identity{}, usage.Errorf("--kubeconfig: %w: mend the paths of its certificates", err)
	}
	sum := sha256.Sum256([]byte(cmp.Or(string(config.CAData), c.Server)))
	id := Identity{CA: hex.EncodeToString(sum[:16])}
	err := retry.Until(ctx, log, "the API server at "+c.Server, func() error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		system, err := c.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
		if apierrors.IsForbidden(err) {
			if err := c.Ready(ctx); err != nil {
				return err
			}
			system, err = c.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
		}
		switch {
		case err == nil:
			id.UID = string(system.UID)
		case apierrors.IsForbidden(err):
			return nil
		case apierrors.IsUnauthorized(err):
			return usage.Errorf("--kubeconfig: the API server at %s refused the credentials: log in again, until kubectl works", c.Server)
		case errors.As(err, new(*tls.CertificateVerificationError)), errors.Is(err, http.ErrSchemeMismatch):
			return usage.Errorf("--kubeconfig: %w: check the cluster's server and certificate-authority", err)
		}
		return err
	})
	return id, err
}

// Ready returns an error while the API server is away or still starting. One
// that is starting refuses everyone until it has read its roles, so a refusal
// counts only if it comes again after Ready has returned nil.
func (c *Cluster) Ready(ctx context.Context) error {
	for began := time.Now(); !c.hidesReadiness.Load(); {
		err := c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Timeout(5 * time.Second).Do(ctx).Error()
		if !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
			return err
		}
		if time.Since(began) > 3*time.Second {
			c.hidesReadiness.Store(true) // As some proxies do.
		} else if err := retry.Sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}
