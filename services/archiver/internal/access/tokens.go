package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
)

// minSecretLength keeps a token from being guessed. Nothing else does, since wrong
// guesses are not rate limited.
const minSecretLength = 16

// digest is the SHA-256 of a token's secret.
type digest = [sha256.Size]byte

// token is a bearer token and the caller that it stands for. Its secret is not kept.
type token struct {
	caller
	digest digest
}

// digestOfSecret checks a configured secret and returns its digest. An error does not
// quote the secret, and is worded to follow a subject such as "the secret".
func digestOfSecret(secret string) (digest, error) {
	const fix = "make one with `openssl rand -hex 32`"

	// Space around a secret, such as the newline that ends a file, cannot travel in a header.
	secret = strings.TrimSpace(secret)
	if strings.ContainsFunc(secret, isNotVisibleASCII) {
		return digest{}, errors.New("has a space or a character that is not printable ASCII: " + fix)
	}
	if len(secret) < minSecretLength {
		return digest{}, fmt.Errorf("is shorter than %d characters: %s", minSecretLength, fix)
	}
	return sha256.Sum256([]byte(secret)), nil
}

func isNotVisibleASCII(r rune) bool { return r <= ' ' || r > '~' }

// findCaller returns the caller whose token has this secret. It compares digests in constant
// time, and does not stop at a match, so that how long it takes reveals nothing of any secret.
func findCaller(tokens []token, secret string) (who caller, found bool) {
	presented := sha256.Sum256([]byte(secret))
	for _, candidate := range tokens {
		if subtle.ConstantTimeCompare(presented[:], candidate.digest[:]) == 1 {
			who, found = candidate.caller, true
		}
	}
	return who, found
}
