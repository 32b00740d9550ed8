package redistest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// StartTLS returns a server that also speaks TLS at addr, and what a client needs to trust it.
func StartTLS(t testing.TB) (_ *Server, addr string, _ *tls.Config) {
	t.Helper()
	key, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	keyDER, marshalErr := x509.MarshalPKCS8PrivateKey(key)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})...)
	path := filepath.Join(t.TempDir(), "server.pem")
	if err := errors.Join(keyErr, certErr, marshalErr, os.WriteFile(path, both, 0o600)); err != nil {
		t.Fatal(err)
	}
	server := start(t, func() []string {
		port := freePort(t)
		addr = net.JoinHostPort("127.0.0.1", port)
		return []string{"tls-port " + port, "tls-cert-file " + path, "tls-key-file " + path, "tls-auth-clients no"}
	})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(both)
	return server, addr, &tls.Config{RootCAs: roots}
}
