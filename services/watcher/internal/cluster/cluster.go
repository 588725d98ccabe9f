// Package cluster connects to one Kubernetes API server, and gives the watcher one [Client] interface for every kind
// of object, built-in or custom.
//
// Start with [Open] in this file, and then read resources.go, which describes a kind and its client. The client for
// built-in kinds is in protobuf.go. Those for kinds found by discovery (discovery.go) are in dynamic.go.
package cluster

import (
	"cmp"
	"net/url"
	"os"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/services/watcher/internal/kubeapi"
)

// Cluster is a connection to an API server.
type Cluster struct {
	// Server is the API server's address, with no credentials.
	Server string
	// Context is the name of the kubeconfig's context that is in use.
	Context string
	// Namespace is the context's namespace, or the pod's own.
	Namespace string
	Client    *kubeapi.Client

	config   *rest.Config
	dynamic  dynamic.Interface
	metadata metadata.Interface
	// readyzHidden is set once it is clear that /readyz will never answer us. See [Cluster.Ready].
	readyzHidden atomic.Bool
}

// Open reads the kubeconfig as kubectl does, or else the pod's service account. It sends no request.
func Open(kubeconfig, contextName string) (*Cluster, error) {
	loader := newLoader(kubeconfig, contextName)

	raw, err := loader.RawConfig()
	if err != nil {
		return nil, usage.Errorf("--kubeconfig: %w: give the path of a file that kubectl can use", err)
	}
	_, hasContext := raw.Contexts[contextName]
	if contextName != "" && !hasContext {
		return nil, usage.Errorf(
			"--context: the kubeconfig has no context %q: choose one from kubectl config get-contexts", contextName)
	}

	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, usage.Errorf(
			"--kubeconfig: %w: give a kubeconfig that has a current context, or try taskwire up --demo",
			usage.ErrNoCluster)
	}
	if err != nil {
		return nil, unusableKubeconfig(err)
	}
	shortenHTTP2Timeouts()
	tuneForWatching(config)
	// The context is named, so that a later "kubectl config use-context" changes nothing.
	contextName = cmp.Or(contextName, raw.CurrentContext)
	followInlineToken(config, kubeconfig, contextName)
	config.Wrap(limitAnswers)

	c := &Cluster{
		Server:  withoutCredentials(config.Host),
		Context: contextName,
		config:  config,
	}
	c.Namespace, _, _ = loader.Namespace()
	if err := c.createClients(); err != nil {
		return nil, unusableKubeconfig(err)
	}
	return c, nil
}

func unusableKubeconfig(err error) error {
	return usage.Errorf("--kubeconfig: %w: mend the file until kubectl can use it", err)
}

// shortenHTTP2Timeouts makes a dead connection show within 10 seconds. By default that takes 45 seconds, out of the
// 75 seconds of history that the API server keeps for a watch to resume from. client-go takes these settings only
// from the environment. A value that the user has set there stays.
func shortenHTTP2Timeouts() {
	const seconds = "5"
	for _, variable := range []string{"HTTP2_READ_IDLE_TIMEOUT_SECONDS", "HTTP2_PING_TIMEOUT_SECONDS"} {
		if os.Getenv(variable) == "" {
			_ = os.Setenv(variable, seconds) // It fails only for a bad name.
		}
	}
}

func tuneForWatching(config *rest.Config) {
	config.WarningHandler = rest.NoWarnings{}
	config.UserAgent = "taskwire"
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON

	// Decompressing a list would cost more than decoding it.
	config.DisableCompression = true

	// Turn off client-go's rate limit. Each watch has only a few requests in flight, and the API server's own priority
	// and fairness rules do the rest.
	config.QPS = -1
}

// withoutCredentials removes a user name and password from an address, so that it can be logged.
func withoutCredentials(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.User == nil {
		return address
	}
	parsed.User = nil
	return parsed.String()
}

func (c *Cluster) createClients() error {
	var err error
	if c.Client, err = kubeapi.NewClient(c.config); err != nil {
		return err
	}
	if c.dynamic, err = dynamic.NewForConfig(c.config); err != nil {
		return err
	}
	c.metadata, err = metadata.NewForConfig(c.config)
	return err
}

// get starts a GET request for a path that is no resource, such as /readyz.
func (c *Cluster) get(path string) *rest.Request {
	return c.Client.Core.Get().AbsPath(path)
}
