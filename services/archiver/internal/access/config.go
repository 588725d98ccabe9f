// Package access decides who may read the archive over HTTP, and bounds what
// their requests can cost.
package access

import (
	"net"
	"net/netip"
	"regexp"
	"strings"

	"github.com/taskwire/taskwire/internal/util/usage"
)

// Config says who may read. The zero value admits whoever is on this machine.
type Config struct {
	// Listen is the address that the routes are served on. Empty means loopback.
	Listen string
	// Token is one token that reads everything.
	Token string
	// TokensFile is the path of a YAML file of tokens, which is read again when it changes.
	TokensFile string
	// ProxyHeader is where an authenticating proxy names the user. It is believed
	// only from ProxyAddresses, each an IP address or a CIDR range.
	ProxyHeader    string
	ProxyAddresses []string
	// AllowAnonymous admits whoever can reach Listen.
	AllowAnonymous bool
	// Hosts are the names, besides localhost and IP addresses, that a request with
	// no token may be addressed to. With none, a proxy's requests and anonymous
	// ones off loopback may be addressed to any.
	Hosts []string
}

var (
	headerName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	hostName   = regexp.MustCompile(`^[a-z0-9_.-]+$`)
)

func (c *Config) takesTokens() bool { return c.Token != "" || c.TokensFile != "" }

func (c *Config) authenticates() bool { return c.takesTokens() || c.ProxyHeader != "" }

// exposed trusts no name but localhost to mean this machine. An address that
// cannot be read is for the listener to refuse.
func (c *Config) exposed() bool {
	host, _, err := net.SplitHostPort(c.Listen)
	address, _ := netip.ParseAddr(host)
	return err == nil && !address.IsLoopback() && !strings.EqualFold(host, "localhost")
}

func (c *Config) check() error {
	switch {
	case c.ProxyHeader != "" && !headerName.MatchString(c.ProxyHeader):
		return usage.Errorf("--api-proxy-header is not a header's name: give the name alone, like X-Forwarded-User")
	case c.ProxyHeader != "" && len(c.ProxyAddresses) == 0:
		return usage.Errorf("--api-proxy-header needs --api-proxy-addresses, since anyone can send a header: give the proxy's, like 10.0.4.0/24")
	case c.ProxyHeader == "" && len(c.ProxyAddresses) > 0:
		return usage.Errorf("--api-proxy-addresses needs --api-proxy-header: give the header in which the proxy names the user, like X-Forwarded-User")
	case c.AllowAnonymous && c.authenticates():
		return usage.Errorf("--api-allow-anonymous would let anyone read without the token or proxy that is also set: remove one or the other")
	case c.exposed() && !c.authenticates() && !c.AllowAnonymous:
		return usage.Errorf("--listen %s is not loopback, so whoever reaches it could read the archive and its logs: "+
			"set --api-token, --api-tokens-file or --api-proxy-header, or say --api-allow-anonymous", c.Listen)
	}
	for _, host := range c.Hosts {
		if _, err := netip.ParseAddr(host); err != nil && !hostName.MatchString(canonicalHost(host)) {
			return usage.Errorf("--api-hosts: %.80q is not a host's name: give the name alone, like taskwire.example.com", host)
		}
	}
	return nil
}

func parseProxies(addresses []string) ([]netip.Prefix, error) {
	var proxies []netip.Prefix
	for _, given := range addresses {
		given = strings.TrimSpace(given)
		proxy, err := netip.ParsePrefix(given)
		if one, notOne := netip.ParseAddr(given); notOne == nil {
			proxy, err = one.Unmap().Prefix(one.Unmap().BitLen())
		}
		if err != nil {
			return nil, usage.Errorf("--api-proxy-addresses: %.80q is not an IP address or a range: write it like 10.0.4.7 or 10.0.4.0/24", given)
		}
		if proxy.Bits() == 0 {
			return nil, usage.Errorf("--api-proxy-addresses: %s would believe anyone: give the proxy's own addresses, or use --api-allow-anonymous", given)
		}
		proxies = append(proxies, proxy)
	}
	return proxies, nil
}

func canonicalHost(name string) string {
	return strings.TrimSuffix(strings.ToLower(strings.TrimSpace(name)), ".")
}
