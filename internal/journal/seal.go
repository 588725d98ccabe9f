package journal

// An event's headers go wherever the event goes, a team's mirror included. Its private state
// can hold log lines, and positions name other teams' namespaces. So both are encrypted, with
// a key that is only on a private subject. They still travel in the event's own message, which
// keeps the three atomic and costs no second message.

import (
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"

	"github.com/nats-io/nats.go"
	"golang.org/x/crypto/chacha20poly1305"
)

// refusedByOlderBuilds is private state of a format that no core will ever have. A build from
// before sealed headers would ignore them, and one day lead with a state that lacks them.
// Finding this in their place, it stops and asks for the newer version.
var refusedByOlderBuilds = []string{`{"v":1000}`}

// sealKey encrypts a role's headers. Every marker holds it, and each writer takes it over from
// the one before. So a follower can read a record even if the marker before it has expired.
type sealKey string

func newSealKey() sealKey { return sealKey(rand.Text()) }

// aead returns XChaCha20-Poly1305, whose random nonces are long enough for a key that is never replaced.
func (k sealKey) aead() cipher.AEAD {
	key := sha256.Sum256([]byte(k))
	aead, _ := chacha20poly1305.NewX(key[:]) // It fails only for a key of another length.
	return aead
}

// seal sets a header to the encrypted value: a nonce and the ciphertext, in base64.
func (k sealKey) seal(header nats.Header, name string, value []byte) {
	aead := k.aead()
	nonce := make([]byte, aead.NonceSize(), aead.NonceSize()+len(value)+aead.Overhead())
	_, _ = rand.Read(nonce) // It never fails.

	header.Set(name, base64.RawStdEncoding.EncodeToString(aead.Seal(nonce, nonce, value, nil)))
	header[plainStateHeader] = refusedByOlderBuilds
}

// open returns the value of a sealed header, or nil if the message has none. In a message that
// an earlier release wrote, it returns the header plainName instead.
func (k sealKey) open(header nats.Header, name, plainName string) ([]byte, error) {
	encoded := header.Get(name)
	if encoded == "" {
		return plainValue(header, plainName), nil
	}
	sealed, err := base64.RawStdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, err
	}

	aead := k.aead()
	if len(sealed) < aead.NonceSize() {
		return nil, errors.New("a sealed header is cut short")
	}
	return aead.Open(nil, sealed[:aead.NonceSize()], sealed[aead.NonceSize():], nil)
}

func plainValue(header nats.Header, name string) []byte {
	value := header.Get(name)
	if value == "" || value == refusedByOlderBuilds[0] {
		return nil
	}
	return []byte(value)
}
