package sink

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"strings"

	"github.com/taskwire/taskwire/internal/util/text"
)

const (
	// maxQuoteBytes is how much of a server's answer goes into an error.
	maxQuoteBytes = 200
	// minURLSecretBytes is the length from which a part of a URL may be a secret. Shorter parts, such as "api" or
	// "v2", would also match ordinary words in an answer.
	minURLSecretBytes = 6
)

// secrets are values that must never reach a log or an error. Empty ones are ignored.
type secrets []string

// secretsInURL returns the parts of a URL that may be secret: its password, and the longer parts of its path and
// query. A chat's webhook URL, for example, has its token in the path.
func secretsInURL(address *url.URL) secrets {
	password, _ := address.User.Password()
	found := secrets{password}

	isSeparator := func(r rune) bool { return strings.ContainsRune("/?&=", r) }
	for part := range strings.FieldsFuncSeq(address.Path+"?"+address.RawQuery, isSeparator) {
		if len(part) >= minURLSecretBytes {
			found = append(found, part)
		}
	}
	return found
}

// redact makes a server's answer safe to log: it masks the secrets, which servers often echo, and cuts the rest to
// one short line.
func (s secrets) redact(answer string) string {
	for _, secret := range s {
		if secret != "" {
			answer = strings.ReplaceAll(answer, secret, "***")
		}
	}
	return text.Line(answer, maxQuoteBytes)
}

// sign returns the HMAC-SHA256 of a message, in base64.
func sign(key []byte, message string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(message))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
