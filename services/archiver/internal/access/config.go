package access

import (
	"net"
	"net/netip"
	"regexp"
	"strings"

	"github.com/taskwire/taskwire/internal/util/usage"
)

// Config says who may read the archive. The zero value admits whoever is on this machine.
type Config struct {
	// Listen is the address that the routes are served on. Empty means loopback.
	Listen string
	// Token is one token that may read everything.
	Token string
	// TokensFile is the path of a YAML file of tokens and groups, which is read again when it changes.
	TokensFile string
	// ProxyHeader is the header in which an authenticating proxy names the user. It is
	// trusted only on connections from ProxyAddresses.
	ProxyHeader string
	// ProxyGroupsHeader is the header in which that proxy lists the user's groups. If it is set,
	// a user reads only what the groups in TokensFile allow. Otherwise every user reads everything.
	ProxyGroupsHeader string
	// ProxyAddresses are IP addresses or CIDR ranges.
	ProxyAddresses []string
	// AllowAnonymous admits whoever can reach Listen.
	AllowAnonymous bool
	// Hosts are the names, besides localhost and IP addresses, that a request with no token
	// may have in its Host header. If there are none, any name will do for a request from
	// the proxy, and for an anonymous one when Listen is not loopback.
	Hosts []string
}

var (
	headerNamePattern = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	hostNamePattern   = regexp.MustCompile(`^[a-z0-9_.-]+$`)
)

func (c *Config) usesTokens() bool { return c.Token != "" || c.TokensFile != "" }

func (c *Config) usesProxy() bool { return c.ProxyHeader != "" }

func (c *Config) usesGroups() bool { return c.ProxyGroupsHeader != "" }

func (c *Config) authenticates() bool { return c.usesTokens() || c.usesProxy() }

// isExposed reports whether other machines may be able to reach Listen. Of host names,
// only localhost is trusted to mean this machine.
func (c *Config) isExposed() bool {
	host, _, err := net.SplitHostPort(c.Listen)
	if err != nil {
		// Listen is empty, which means loopback, or else the listener will refuse it.
		return false
	}
	if address, err := netip.ParseAddr(host); err == nil {
		return !address.IsLoopback()
	}
	return !strings.EqualFold(host, "localhost")
}

// check refuses settings that are malformed, or that would admit more than was meant.
func (c *Config) check() error {
	if err := c.checkGroups(); err != nil {
		return err
	}
	if err := c.checkProxy(); err != nil {
		return err
	}
	if err := c.checkAnonymous(); err != nil {
		return err
	}
	return c.checkHosts()
}

func (c *Config) checkGroups() error {
	switch {
	case !c.usesGroups():
		return nil
	case !headerNamePattern.MatchString(c.ProxyGroupsHeader):
		return usage.Errorf("--api-proxy-groups-header is not a header's name: " +
			"give the name alone, like X-Forwarded-Groups")
	case !c.usesProxy():
		return usage.Errorf("--api-proxy-groups-header needs a proxy, since anyone can send a header: " +
			"add --api-proxy-header and --api-proxy-addresses, like X-Forwarded-User and 10.0.4.0/24")
	case strings.EqualFold(c.ProxyGroupsHeader, c.ProxyHeader):
		return usage.Errorf("--api-proxy-groups-header is the same as --api-proxy-header: " +
			"give the header that lists the user's groups, like X-Forwarded-Groups")
	case c.TokensFile == "":
		return usage.Errorf("--api-proxy-groups-header needs --api-tokens-file, to say what each group may read: " +
			"give a file like `groups: [{name: ml, namespaces: [ml]}]`")
	}
	return nil
}

func (c *Config) checkProxy() error {
	hasAddresses := len(c.ProxyAddresses) > 0
	switch {
	case c.usesProxy() && !headerNamePattern.MatchString(c.ProxyHeader):
		return usage.Errorf("--api-proxy-header is not a header's name: give the name alone, like X-Forwarded-User")
	case c.usesProxy() && !hasAddresses:
		return usage.Errorf("--api-proxy-header needs --api-proxy-addresses, since anyone can send a header: " +
			"give the proxy's, like 10.0.4.0/24")
	case !c.usesProxy() && hasAddresses:
		return usage.Errorf("--api-proxy-addresses needs --api-proxy-header: " +
			"give the header in which the proxy names the user, like X-Forwarded-User")
	}
	return nil
}

// checkAnonymous makes sure that the archive is open to anyone only on purpose.
func (c *Config) checkAnonymous() error {
	if c.AllowAnonymous && c.authenticates() {
		return usage.Errorf("--api-allow-anonymous would let anyone read without the token or proxy " +
			"that is also set: remove one or the other")
	}
	if c.isExposed() && !c.authenticates() && !c.AllowAnonymous {
		return usage.Errorf("--listen %s is not loopback, so whoever reaches it could read the archive and its logs: "+
			"set --api-token, --api-tokens-file or --api-proxy-header, or say --api-allow-anonymous", c.Listen)
	}
	return nil
}

func (c *Config) checkHosts() error {
	for _, host := range c.Hosts {
		if !isIPAddress(host) && !hostNamePattern.MatchString(canonicalHost(host)) {
			return usage.Errorf("--api-hosts: %.80q is not a host's name: "+
				"give the name alone, like taskwire.example.com", host)
		}
	}
	return nil
}

// parseProxies turns Config.ProxyAddresses into ranges.
func parseProxies(addresses []string) ([]netip.Prefix, error) {
	var proxies []netip.Prefix
	for _, address := range addresses {
		address = strings.TrimSpace(address)
		proxy, err := parseRange(address)
		if err != nil {
			return nil, usage.Errorf("--api-proxy-addresses: %.80q is not an IP address or a range: "+
				"write it like 10.0.4.7 or 10.0.4.0/24", address)
		}
		if proxy.Bits() == 0 {
			return nil, usage.Errorf("--api-proxy-addresses: %s would believe anyone: "+
				"give the proxy's own addresses, or use --api-allow-anonymous", address)
		}
		proxies = append(proxies, proxy)
	}
	return proxies, nil
}

// parseRange reads a CIDR range, or a single IP address as a range of one.
func parseRange(text string) (netip.Prefix, error) {
	address, err := netip.ParseAddr(text)
	if err != nil {
		return netip.ParsePrefix(text)
	}
	address = address.Unmap()
	return address.Prefix(address.BitLen())
}

func isIPAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// canonicalHost makes the spellings of one name equal, such as "LocalHost." and "localhost".
func canonicalHost(name string) string {
	return strings.TrimSuffix(strings.ToLower(strings.TrimSpace(name)), ".")
}
