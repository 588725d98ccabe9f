// Package basepath reads --base-path, the prefix under which the web page and the API are served.
package basepath

import (
	"path"
	"regexp"
	"strings"

	"github.com/taskwire/taskwire/internal/util/usage"
)

// pattern allows only the characters that need no escaping in a URL, in HTML or in a route's pattern.
var pattern = regexp.MustCompile(`^(/[A-Za-z0-9._~-]+)+$`)

// Parse returns a prefix like "/tools/taskwire", with no slash at its end, so that a path can be appended to it.
// For no prefix it returns "". Its error is a usage error.
func Parse(value string) (string, error) {
	prefix := strings.TrimSuffix(strings.TrimSpace(value), "/")
	if prefix == "" {
		return "", nil
	}

	hasDotSegment := path.Clean(prefix) != prefix
	if !pattern.MatchString(prefix) || hasDotSegment {
		// The message does not quote the value, which may be a URL with a password.
		return "", usage.Errorf("--base-path is not a path: write it like /tools/taskwire, " +
			"with a slash first, no host, and names of letters, digits and - _ . ~")
	}
	return prefix, nil
}
