package remote

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

// secrets gets a host's credentials from Docker's configuration, and keeps them out of errors.
type secrets struct {
	host  string
	grant *Grant
	mu    sync.Mutex
	used  []string
}

// credential is called only once a host asks, so a public registry starts no helper.
func (s *secrets) credential(ctx context.Context, host string) (auth.Credential, error) {
	c, err := s.lookUp(ctx, host)
	if err != nil {
		// The cause is dropped: it quotes a malformed password, or whatever a helper printed.
		return c, fmt.Errorf("docker's config.json, or the credential helper that it names, fails for %[1]s; run `docker login %[1]s`", s.host)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used = append(s.used, base64.StdEncoding.EncodeToString([]byte(c.Username+":"+c.Password)), c.Password, c.RefreshToken, c.AccessToken)
	return c, nil
}

func (s *secrets) lookUp(ctx context.Context, host string) (auth.Credential, error) {
	if s.grant != nil {
		return auth.StaticCredential(s.host, auth.Credential{Username: s.grant.Username, Password: s.grant.Password})(ctx, host)
	}
	store, err := credentials.NewStoreFromDocker(credentials.StoreOptions{})
	if err != nil {
		return auth.EmptyCredential, err
	}
	return credentials.Credential(store)(ctx, host)
}

// explain returns an error that names the fix, and from which no secret can be unwrapped.
func (s *secrets) explain(err error) error {
	response, answered := errors.AsType[*errcode.ErrorResponse](err)
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	refused := answered && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled):
		return context.Canceled
	case errors.Is(err, errdef.ErrNotFound), answered && response.StatusCode == http.StatusNotFound:
		return errdef.ErrNotFound
	case s.grant != nil && (refused || errors.Is(err, auth.ErrBasicCredentialNotFound)):
		return fmt.Errorf("%s refused access: the server's operator can check the username and password for it", s.host)
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return fmt.Errorf("%[1]s needs a password: run `docker login %[1]s`", s.host)
	case refused:
		return fmt.Errorf("%[1]s refused access (status %[2]d): check the name and your password, with `docker login %[1]s`", s.host, response.StatusCode)
	case untrusted:
		return fmt.Errorf("the certificate of %s is from an unknown authority: give the host a `ca` in registry.yaml", s.host)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%s speaks plain HTTP: if you accept that, give the host `plain_http: true` in registry.yaml", s.host)
	}
	return errors.New(s.redact(err.Error()))
}

// redact also drops URLs' queries, where a redirect to an object store has its signature, and tokens
// that a server echoes.
func (s *secrets) redact(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range s.used {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return regexp.MustCompile(`(://[^\s"?]*\?|Bearer )[^\s"]+`).ReplaceAllString(text, "$1***")
}
