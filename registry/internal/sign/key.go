// Package sign makes and checks ECDSA P-256 signatures of manifests.
package sign

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// A key file is this line and standard PEM, before which other tools allow any text. A file of theirs
// has no such line.
const (
	headingPrefix = "cedar-engine key, version "
	heading       = headingPrefix + "1\n"
)

// Generate writes a new pair of keys. It replaces no file.
func Generate(privatePath, publicPath string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	private, privateErr := x509.MarshalPKCS8PrivateKey(key)
	public, publicErr := x509.MarshalPKIXPublicKey(&key.PublicKey)
	if err := errors.Join(privateErr, publicErr); err != nil {
		return err
	}
	if err := create(privatePath, 0o600, &pem.Block{Type: "PRIVATE KEY", Bytes: private}); err != nil {
		return err
	}
	if err := create(publicPath, 0o666, &pem.Block{Type: "PUBLIC KEY", Bytes: public}); err != nil {
		return errors.Join(err, os.Remove(privatePath))
	}
	return nil
}

func create(path string, mode fs.FileMode, block *pem.Block) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and a key is never replaced: choose another name", path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(append([]byte(heading), pem.EncodeToMemory(block)...))
	return errors.Join(err, file.Close())
}

// PrivateKey reads a PKCS #8 file.
func PrivateKey(path string) (*ecdsa.PrivateKey, error) {
	return read[*ecdsa.PrivateKey](path, "an unencrypted private", x509.ParsePKCS8PrivateKey)
}

// PublicKey reads a PKIX file.
func PublicKey(path string) (*ecdsa.PublicKey, error) {
	return read[*ecdsa.PublicKey](path, "a public", x509.ParsePKIXPublicKey)
}

func read[K any](path, kind string, parse func([]byte) (any, error)) (key K, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return key, fmt.Errorf("cannot read a key: %w", err)
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	if bytes.HasPrefix(data, []byte(headingPrefix)) && !bytes.HasPrefix(data, []byte(heading)) {
		return key, fmt.Errorf("the key in %s is of a newer version: upgrade the engine", path)
	}
	if block, _ := pem.Decode(data); block != nil {
		parsed, _ := parse(block.Bytes)
		if key, ok := parsed.(K); ok {
			return key, nil
		}
	}
	return key, fmt.Errorf("%s is not %s ECDSA key in PEM; `cedar-engine plugin keygen` makes a pair", path, kind)
}
