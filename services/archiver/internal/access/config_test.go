package access

import "testing"

func TestListeningBeyondLoopbackNeedsAuthenticationOrConsent(t *testing.T) {
	for _, listen := range []string{allInterfaces, ":8470", "[::]:8470", "192.0.2.1:8470", "tw.example:8470"} {
		wantUsageError(t, Config{Listen: listen}, "--api-allow-anonymous")
	}
}

func TestUnsafeSettingsAreRefused(t *testing.T) {
	tests := []struct {
		cfg  Config
		want string
	}{
		{cfg: Config{AllowAnonymous: true, Token: flagSecret}, want: "remove one"},
		{cfg: Config{Token: "hush"}, want: "shorter than 16"},
		{cfg: Config{Token: "Bearer " + flagSecret}, want: "has a space"},
		{cfg: Config{TokensFile: flagSecret}, want: "cannot be read"},
		{cfg: Config{Hosts: []string{"https://tw.example"}}, want: "not a host's name"},
		{cfg: Config{ProxyHeader: "X-User"}, want: "needs --api-proxy-addresses"},
		{cfg: Config{ProxyAddresses: []string{"192.0.2.1"}}, want: "needs --api-proxy-header"},
		{
			cfg:  Config{ProxyHeader: "X-User: hush", ProxyAddresses: []string{"192.0.2.1"}},
			want: "the name alone, like X",
		},
		{
			cfg:  Config{ProxyHeader: "X-User", ProxyAddresses: []string{"proxy.example"}},
			want: "not an IP address",
		},
		{
			cfg:  Config{ProxyHeader: "X-User", ProxyAddresses: []string{"0.0.0.0/0"}},
			want: "would believe anyone",
		},
	}
	for _, test := range tests {
		wantUsageError(t, test.cfg, test.want)
	}
}
