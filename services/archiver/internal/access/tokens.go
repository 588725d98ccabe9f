package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
)

// minSecret keeps a token from being guessed, since wrong ones are not rationed.
const minSecret = 16

type digest = [sha256.Size]byte

// caller is someone who may read.
type caller struct {
	name string
	// namespaces is nil for one who may read everything.
	namespaces []string
}

// token keeps only its secret's digest.
type token struct {
	caller
	digest digest
}

// digestOf checks a secret. Space around it, such as the newline that ends a
// file, cannot travel in a header and is dropped.
func digestOf(secret string) (digest, error) {
	secret = strings.TrimSpace(secret)
	const fix = "make one with `openssl rand -hex 32`"
	if strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return digest{}, errors.New("has a space or a character that is not printable ASCII: " + fix)
	}
	if len(secret) < minSecret {
		return digest{}, fmt.Errorf("is shorter than %d characters: %s", minSecret, fix)
	}
	return sha256.Sum256([]byte(secret)), nil
}

// find compares digests, and all of them, so that its time tells nothing of any secret.
func find(tokens []token, secret string) (who caller, found bool) {
	given := sha256.Sum256([]byte(secret))
	for _, t := range tokens {
		if subtle.ConstantTimeCompare(given[:], t.digest[:]) == 1 {
			who, found = t.caller, true
		}
	}
	return who, found
}
