package web

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"math/big"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"
)

// oidcProvider is as much of an OpenID Connect provider as OAuth2 Proxy needs. It asks for no password: a person
// signs in by following the link with their name, which is also their authorization code.
type oidcProvider struct {
	t            *testing.T
	issuer       string
	key          *rsa.PrivateKey
	groupsByName map[string][]string
}

// startOIDCProvider serves a provider on loopback until the test ends, and returns its issuer URL.
func startOIDCProvider(t *testing.T, groupsByName map[string][]string) string {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	noError(t, err)
	p := &oidcProvider{t: t, key: key, groupsByName: groupsByName}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/openid-configuration", p.serveDiscovery)
	mux.HandleFunc("GET /keys", p.serveKeys)
	mux.HandleFunc("GET /authorize", p.serveSignIn)
	mux.HandleFunc("POST /token", p.serveToken)
	server := httptest.NewUnstartedServer(mux)
	p.issuer = "http://" + server.Listener.Addr().String()
	server.Start()
	t.Cleanup(server.Close)
	return p.issuer
}

func (p *oidcProvider) serveDiscovery(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, object{
		"issuer":                                p.issuer,
		"authorization_endpoint":                p.issuer + "/authorize",
		"token_endpoint":                        p.issuer + "/token",
		"jwks_uri":                              p.issuer + "/keys",
		"id_token_signing_alg_values_supported": []string{"RS256"},
	})
}

func (p *oidcProvider) serveKeys(w http.ResponseWriter, _ *http.Request) {
	exponent := big.NewInt(int64(p.key.E))
	key := object{"kty": "RSA", "n": base64URL(p.key.N.Bytes()), "e": base64URL(exponent.Bytes())}
	writeJSON(w, object{"keys": []object{key}})
}

func (p *oidcProvider) serveSignIn(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html")
	for name := range p.groupsByName {
		answer := url.Values{"code": {name}, "state": {r.FormValue("state")}}
		callback := r.FormValue("redirect_uri") + "?" + answer.Encode()
		fmt.Fprintf(w, `<p><a href="%s">Continue as %s</a>`, html.EscapeString(callback), name)
	}
}

func (p *oidcProvider) serveToken(w http.ResponseWriter, r *http.Request) {
	name := r.FormValue("code")
	idToken, err := p.sign(object{
		"iss":    p.issuer,
		"aud":    "taskwire",
		"exp":    time.Now().Add(time.Hour).Unix(),
		"sub":    name,
		"email":  name + "@example.com",
		"groups": p.groupsByName[name],
	})
	if err != nil {
		p.t.Errorf("sign an ID token: %v", err)
	}
	writeJSON(w, object{"token_type": "Bearer", "access_token": "unused", "expires_in": 3600, "id_token": idToken})
}

// sign returns a JSON Web Token with the claims.
func (p *oidcProvider) sign(claims object) (string, error) {
	payload, err := json.Marshal(claims)
	if err != nil {
		return "", err
	}
	signed := base64URL([]byte(`{"alg":"RS256"}`)) + "." + base64URL(payload)
	digest := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, p.key, crypto.SHA256, digest[:])
	return signed + "." + base64URL(signature), err
}

func base64URL(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }

func writeJSON(w http.ResponseWriter, value object) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // It fails only if the client has gone.
}
