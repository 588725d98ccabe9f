package kube

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// These files are in the cluster's directory.
const (
	certFile  = "server.crt"
	keyFile   = "server.key" // The key also signs ServiceAccount tokens.
	tokenFile = "tokens.csv"
)

// writeCredentials writes the API server's certificate, its key, and an administrator's token, which it returns.
func (c *Cluster) writeCredentials() (token string, err error) {
	certPEM, keyPEM, err := selfSignedCertificate()
	if err != nil {
		return "", err
	}
	c.certPEM = certPEM

	token = rand.Text()
	tokenLine := token + ",admin,admin,system:masters\n" // The columns are token, user, UID and group.
	return token, errors.Join(
		os.WriteFile(c.path(certFile), certPEM, 0o600),
		os.WriteFile(c.path(keyFile), keyPEM, 0o600),
		os.WriteFile(c.path(tokenFile), []byte(tokenLine), 0o600),
	)
}

// selfSignedCertificate makes a certificate for 127.0.0.1 that is its own authority.
func selfSignedCertificate() (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return nil, nil, err
	}

	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "taskwire test cluster"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return nil, nil, err
	}

	certPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM = pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER})
	return certPEM, keyPEM, nil
}

// writeKubeconfig writes a kubeconfig that logs in to the cluster with a token.
func (c *Cluster) writeKubeconfig(path, token string) error {
	const name = "test"
	config := clientcmdapi.NewConfig()
	config.CurrentContext = name
	config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	config.Clusters[name] = &clientcmdapi.Cluster{Server: "https://" + c.apiAddr, CertificateAuthorityData: c.certPEM}
	config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: token}
	return clientcmd.WriteToFile(*config, path)
}
