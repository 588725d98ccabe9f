package cluster

import (
	"os"
	"time"

	"golang.org/x/oauth2"
	// This registers "auth-provider: oidc", as kubectl does.
	_ "k8s.io/client-go/plugin/pkg/client/auth"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/transport"

	"github.com/taskwire/taskwire/internal/util/text"
)

// tokenRereadInterval is how often client-go reads a tokenFile again. An inline token gets the same.
const tokenRereadInterval = time.Minute

func newLoader(kubeconfig, contextName string) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	rules.MigrationRules = nil // These would copy the user's files from their old locations.
	overrides := &clientcmd.ConfigOverrides{CurrentContext: contextName}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// followInlineToken has a token that stands in the kubeconfig itself read again every minute, and after each 401.
// client-go does that only for a token in a file of its own.
func followInlineToken(config *rest.Config, kubeconfig, contextName string) {
	// An inline token switches a plugin off, and so must stay in the config if there is one.
	hasPlugin := config.ExecProvider != nil || config.AuthProvider != nil
	if !hasInlineToken(config) || hasPlugin || isPipe(kubeconfig) {
		return
	}
	source := &inlineToken{kubeconfig: kubeconfig, context: contextName, host: config.Host, last: config.BearerToken}
	config.BearerToken = ""
	config.Wrap(transport.ResettableTokenSourceWrapTransport(transport.NewCachedTokenSource(source)))
}

func hasInlineToken(config *rest.Config) bool {
	return config.BearerToken != "" && config.BearerTokenFile == ""
}

// isPipe reports whether a file can be read only once.
func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular()
}

// inlineToken reads one context's token from a kubeconfig. client-go's cache calls it under a lock.
type inlineToken struct {
	kubeconfig, context string
	host                string
	last                string
}

// Token keeps the last token while the file cannot be read, as in the middle of a rewrite. It also does if the context
// has come to name another server, whose token ours must not be sent.
func (t *inlineToken) Token() (*oauth2.Token, error) {
	config, err := newLoader(t.kubeconfig, t.context).ClientConfig()
	if err == nil && config.Host == t.host && hasInlineToken(config) {
		t.last = config.BearerToken
	}
	return &oauth2.Token{AccessToken: t.last, Expiry: time.Now().Add(tokenRereadInterval)}, nil
}

// needsNewLogin reports whether the oidc provider has a token that has expired, and cannot get or keep a new one.
// Its errors have no types.
func needsNewLogin(err error) bool {
	return err != nil && text.HasAny(err.Error(), "No valid id-token", "invalid_grant", "could not persist new tokens")
}
