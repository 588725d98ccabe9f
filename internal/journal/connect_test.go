package journal

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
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

func TestBadAddressesAreRefusedWithoutShowingThem(t *testing.T) {
	urls := []string{
		"",
		"http://secret@host",
		"nats://user:secret@",
		"nats://user:secret@host:port",
		"nats://a,,nats://secret@b",
	}
	for _, url := range urls {
		_, err := Open(t.Context(), Config{URL: url}, testenv.Log(t))
		if !usage.Is(err) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %v, want a usage error without the secret", url, err)
		}
	}
}

func TestServersWithoutAtomicBatchesAreTooOld(t *testing.T) {
	tests := []struct {
		version string
		tooOld  bool
	}{
		{version: "2.10.22", tooOld: true},
		{version: "2.11.9", tooOld: true},
		{version: "2.12.0", tooOld: false},
		{version: "2.15.3-RC.1", tooOld: false},
		{version: "3.0.0", tooOld: false},
	}
	for _, test := range tests {
		if got := isServerTooOld(test.version); got != test.tooOld {
			t.Errorf("isServerTooOld(%s) = %v", test.version, got)
		}
	}
}

func TestLoggingInWithAnNKey(t *testing.T) {
	user, _ := nkeys.CreateUser()
	seed, _ := user.Seed()
	url := startServer(t, jetStreamBlock(t, ampleStorage), "authorization {users: [{nkey: "+publicKey(user)+"}]}")

	expectUsageError(t, Config{URL: url}, "refused the login")
	expectUsageError(t, Config{URL: url, NKey: tempFile(t, []byte("nonsense"))}, "--nats-nkey")
	expectJournalWorks(t, Config{URL: url, NKey: tempFile(t, seed)})
}

func TestLoggingInWithACredentialsFile(t *testing.T) {
	operator, _ := nkeys.CreateOperator()
	operatorJWT, _ := jwt.NewOperatorClaims(publicKey(operator)).Encode(operator)

	system, _ := nkeys.CreateAccount()
	systemJWT, _ := jwt.NewAccountClaims(publicKey(system)).Encode(operator)

	account, _ := nkeys.CreateAccount()
	claims := jwt.NewAccountClaims(publicKey(account))
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{
		DiskStorage:   jwt.NoLimit,
		MemoryStorage: jwt.NoLimit,
		Streams:       jwt.NoLimit,
		Consumer:      jwt.NoLimit,
	}
	accountJWT, _ := claims.Encode(operator)

	user, _ := nkeys.CreateUser()
	userJWT, _ := jwt.NewUserClaims(publicKey(user)).Encode(account)
	seed, _ := user.Seed()
	credentials, _ := jwt.FormatUserConfig(userJWT, seed)

	url := startServer(t,
		jetStreamBlock(t, ampleStorage),
		"operator: "+operatorJWT,
		"system_account: "+publicKey(system),
		"resolver: MEMORY",
		fmt.Sprintf("resolver_preload {%s: %s, %s: %s}", publicKey(system), systemJWT, publicKey(account), accountJWT),
	)
	expectUsageError(t, Config{URL: url, Credentials: tempFile(t, seed)}, "--nats-creds")
	expectJournalWorks(t, Config{URL: url, Credentials: tempFile(t, credentials)})
}

func TestMutualTLS(t *testing.T) {
	// One certificate serves as the authority, the server's and the client's.
	cert, key := selfSignedCertificate(t)
	url := startServer(t,
		jetStreamBlock(t, ampleStorage),
		fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %q, verify: true}", cert, key, cert),
	)

	expectUsageError(t, Config{URL: url}, "--nats-ca")
	expectUsageError(t, Config{URL: url, CA: cert}, "--nats-cert")
	expectJournalWorks(t, Config{URL: url, CA: cert, Cert: cert, Key: key})
}

func TestADomainThroughALeafNode(t *testing.T) {
	hubAddress := testenv.FreeAddr(t)
	startServer(t, jetStreamBlock(t, ampleStorage+", domain: hub"), "leafnodes {listen: "+hubAddress+"}")
	leafURL := startServer(t, `leafnodes {remotes: [{url: "nats://`+hubAddress+`"}]}`)

	expectJournalWorks(t, Config{URL: leafURL, Domain: "hub"})
}

func TestAServerThatCannotHoldTheStreamIsRefusedWithTheSetting(t *testing.T) {
	url := startServer(t, jetStreamBlock(t, "max_file_store: 1GB"))

	expectUsageError(t, Config{URL: url}, "--retention-bytes")
	expectUsageError(t, Config{URL: url, MaxBytes: 1 << 20, Replicas: 3}, "--nats-replicas")
	expectJournalWorks(t, Config{URL: url, MaxBytes: 1 << 20})
}

// expectJournalWorks checks that with cfg a process can append, take a snapshot and fold.
func expectJournalWorks(t *testing.T, cfg Config) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	stream, err := Open(ctx, cfg, testenv.Log(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stream.Close)

	writer, _ := takeRole(t, stream)
	appendAndSync(t, writer, numberedRecords(0, 3), nil)
	takeSnapshot(t, writer, 3)
	handOverAndExpect(t, writer, stream, 3)
}

// expectUsageError checks that Open refuses cfg with an error that contains want.
func expectUsageError(t *testing.T, cfg Config, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := Open(ctx, cfg, testenv.Log(t))
	if !usage.Is(err) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a usage error with %q", err, want)
	}
}

// ampleStorage has room for a stream of DefaultMaxBytes.
const ampleStorage = "max_file_store: 20GB"

// jetStreamBlock is the part of a server's configuration that turns JetStream on.
func jetStreamBlock(t *testing.T, settings string) string {
	return fmt.Sprintf("jetstream {store_dir: %q, %s}", t.TempDir(), settings)
}

// startServer starts a nats-server with the lines as its configuration, and returns its URL.
func startServer(t *testing.T, configLines ...string) string {
	t.Helper()
	config := "listen: 127.0.0.1:-1\n" + strings.Join(configLines, "\n")
	options, err := server.ProcessConfigFile(tempFile(t, []byte(config)))
	if err != nil {
		t.Fatal(err)
	}
	options.NoSigs = true
	natsServer, err := server.NewServer(options)
	if err != nil {
		t.Fatal(err)
	}

	if options.LogFile != "" {
		natsServer.ConfigureLogger()
	}
	natsServer.Start()
	t.Cleanup(func() {
		natsServer.Shutdown()
		natsServer.WaitForShutdown()
	})
	if !natsServer.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	return natsServer.ClientURL()
}

// selfSignedCertificate returns the paths of a certificate for 127.0.0.1 and of its key.
func selfSignedCertificate(t *testing.T) (certPath, keyPath string) {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "test"},
		NotAfter:              time.Now().Add(time.Hour),
		IsCA:                  true,
		BasicConstraintsValid: true,
		IPAddresses:           []net.IP{{127, 0, 0, 1}},
	}
	certDER, _ := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	keyDER, _ := x509.MarshalECPrivateKey(key)

	certPath = tempFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}))
	keyPath = tempFile(t, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}))
	return certPath, keyPath
}

func publicKey(pair nkeys.KeyPair) string {
	key, _ := pair.PublicKey()
	return key
}

// tempFile writes content to a new file, and returns its path.
func tempFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
