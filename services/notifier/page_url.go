package notifier

import (
	"net/url"
	"strings"

	"github.com/taskwire/taskwire/internal/config/basepath"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// pageURL returns the address under which messages link to the web page, or "" if they have no links.
func (cfg Config) pageURL() (string, error) {
	basePath, err := basepath.Parse(cfg.BasePath)
	if err != nil || cfg.WebURL == "" {
		return "", err
	}
	address, err := url.Parse(cfg.WebURL)
	if err != nil || !isShareable(address) {
		return "", usage.Errorf("--web-url is not the address of a page: " +
			"write it like https://taskwire.example.com, with no password")
	}
	if basePath == "" {
		return cfg.WebURL, nil
	}

	givenPath := strings.TrimRight(address.Path, "/")
	address.Path = basePath
	if givenPath != "" && givenPath != basePath {
		return "", usage.Errorf("--web-url has another path than --base-path, so its links would lead nowhere: "+
			"write it like %s", address)
	}
	return address.String(), nil
}

// isShareable reports whether an address can be put in messages: it must be a web address with no credentials.
func isShareable(address *url.URL) bool {
	isHTTP := address.Scheme == "http" || address.Scheme == "https"
	return isHTTP && address.Host != "" && address.User == nil
}
