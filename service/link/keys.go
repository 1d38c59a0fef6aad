package link

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
)

// ServerKeys loads a certificate and its key, each given as PEM text or as the path of a file.
// With neither it returns nil.
func ServerKeys(certificate, key string) (*tls.Config, error) {
	if certificate == "" && key == "" {
		return nil, nil
	} else if certificate == "" || key == "" {
		return nil, errors.New("TLS needs both a certificate and its key")
	}
	public, err := readPEM("certificate", certificate)
	if err != nil {
		return nil, err
	}
	private, err := readPEM("key", key)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(public, private)
	if err != nil {
		return nil, fmt.Errorf("cannot use the TLS certificate and key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS13}, nil
}

func authorities(ca string) (*x509.CertPool, error) {
	text, err := readPEM("CA", ca)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, errors.New("the TLS CA holds no certificate in PEM form")
	}
	return pool, nil
}

// IsPEM tells PEM text from a path. It accepts a damaged key, which an error would otherwise quote.
func IsPEM(textOrPath string) bool {
	return strings.Contains(textOrPath, "-----") || strings.Contains(textOrPath, "\n")
}

func readPEM(what, textOrPath string) ([]byte, error) {
	if IsPEM(textOrPath) {
		return []byte(textOrPath), nil
	}
	text, err := os.ReadFile(textOrPath)
	if err != nil {
		return nil, fmt.Errorf("cannot read the TLS %s: %w", what, err)
	}
	return text, nil
}
