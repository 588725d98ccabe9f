package journal

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/util/usage"
)

func file(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// serve starts a nats-server from a configuration, in which %q is its store.
func serve(t *testing.T, config string) string {
	t.Helper()
	options, err := server.ProcessConfigFile(file(t, []byte("listen: 127.0.0.1:-1\n"+strings.Replace(config, "%q", fmt.Sprintf("%q", t.TempDir()), 1))))
	if err != nil {
		t.Fatal(err)
	}
	options.NoSigs = true
	s, err := server.NewServer(options)
	if err != nil {
		t.Fatal(err)
	}
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	return s.ClientURL()
}

const jetStream = "jetstream {store_dir: %q, max_file_store: 20GB}\n"

// works holds that some settings can write and fold.
func works(t *testing.T, cfg Config) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	s, err := Open(ctx, cfg, testenv.Log(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	w, _ := lead(t, s)
	store(t, w, numbered(0, 3), nil)
	snapshot(t, w, 3)
	succeed(t, w, s, 3)
}

func refused(t *testing.T, cfg Config, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err := Open(ctx, cfg, testenv.Log(t)); !usage.Is(err) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func public(pair nkeys.KeyPair) string {
	key, _ := pair.PublicKey()
	return key
}

func TestAnNKey(t *testing.T) {
	user, _ := nkeys.CreateUser()
	seed, _ := user.Seed()
	url := serve(t, jetStream+"authorization {users: [{nkey: "+public(user)+"}]}")
	refused(t, Config{URL: url}, "refused the login")
	refused(t, Config{URL: url, NKey: file(t, []byte("nonsense"))}, "--nats-nkey")
	works(t, Config{URL: url, NKey: file(t, seed)})
}

func TestACredentialsFile(t *testing.T) {
	operator, _ := nkeys.CreateOperator()
	system, _ := nkeys.CreateAccount()
	account, _ := nkeys.CreateAccount()
	user, _ := nkeys.CreateUser()
	claims := jwt.NewAccountClaims(public(account))
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: -1, MemoryStorage: -1, Streams: -1, Consumer: -1}
	operatorJWT, _ := jwt.NewOperatorClaims(public(operator)).Encode(operator)
	systemJWT, _ := jwt.NewAccountClaims(public(system)).Encode(operator)
	accountJWT, _ := claims.Encode(operator)
	userJWT, _ := jwt.NewUserClaims(public(user)).Encode(account)
	seed, _ := user.Seed()
	creds, _ := jwt.FormatUserConfig(userJWT, seed)
	url := serve(t, jetStream+fmt.Sprintf("operator: %s\nsystem_account: %s\nresolver: MEMORY\nresolver_preload {%[2]s: %s, %s: %s}",
		operatorJWT, public(system), systemJWT, public(account), accountJWT))
	refused(t, Config{URL: url, Credentials: file(t, seed)}, "--nats-creds")
	works(t, Config{URL: url, Credentials: file(t, creds)})
}

func TestMutualTLS(t *testing.T) {
	private, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{{127, 0, 0, 1}}}
	template.Subject.CommonName = "test"
	certificate, _ := x509.CreateCertificate(rand.Reader, template, template, &private.PublicKey, private)
	keyBytes, _ := x509.MarshalECPrivateKey(private)
	cert := file(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
	key := file(t, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyBytes}))
	url := serve(t, jetStream+fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true}", cert, key))
	refused(t, Config{URL: url}, "--nats-ca")
	refused(t, Config{URL: url, CA: cert}, "--nats-cert")
	works(t, Config{URL: url, CA: cert, Cert: cert, Key: key})
}

func TestADomainThroughALeafNode(t *testing.T) {
	leafs := testenv.FreeAddr(t)
	serve(t, "jetstream {store_dir: %q, max_file_store: 20GB, domain: hub}\nleafnodes {listen: "+leafs+"}")
	edge := serve(t, "leafnodes {remotes: [{url: \"nats://"+leafs+"\"}]}")
	works(t, Config{URL: edge, Domain: "hub"})
}

func TestAServerThatCannotHoldTheStreamIsRefusedWithTheSetting(t *testing.T) {
	url := serve(t, "jetstream {store_dir: %q, max_file_store: 1GB}")
	refused(t, Config{URL: url}, "--retention-bytes")
	refused(t, Config{URL: url, MaxBytes: 1 << 20, Replicas: 3}, "--nats-replicas")
	works(t, Config{URL: url, MaxBytes: 1 << 20})
}
