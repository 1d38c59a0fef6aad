package tenant

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/cedar-engine/cedar-engine/internal/objectstore"
	"github.com/cedar-engine/cedar-engine/service/internal/grants"
)

// services returns a client for each grant of the Hub and of Google Cloud Storage, with that grant's credentials and no others.
func (b *broker) services(g grants.Grants) map[any]objectstore.Service {
	services := map[any]objectstore.Service{}
	for _, h := range g.Hub {
		token := func() (string, error) { return h.Token, nil }
		if h.TokenFile != "" {
			token = func() (string, error) { return objectstore.FileToken(h.TokenFile) }
		}
		services[h], _ = objectstore.NewHub(h.Endpoint, b.logged(h.Prefix, token), b.transport) // Without one, nothing is granted.
	}
	for _, s := range g.GCS {
		token := objectstore.NoToken
		if s.CredentialsFile != "" {
			token = objectstore.GoogleFileToken(s.CredentialsFile, false)
		}
		services[s], _ = objectstore.NewGCS(s.Endpoint, b.logged(s.Prefix, token), s.BillingProject, b.transport) // Likewise.
	}
	return services
}

// logged keeps the cause of a failure, which may name the operator's files, from the tenant.
func (b *broker) logged(prefix string, token func() (string, error)) func() (string, error) {
	return func() (string, error) {
		text, err := token()
		if err != nil {
			b.spec.Log.Error("cannot get a grant's token", "prefix", prefix, "error", err)
			return "", errors.New("the server cannot get its credentials for this grant; its log says why")
		}
		return text, nil
	}
}

// fetchService builds the request from parts that it has checked. It follows the Hub's redirects itself, so the
// tenant needs no grant for the Hub's storage and never sees a signed address.
func (b *broker) fetchService(w http.ResponseWriter, r *http.Request, a *access, target *url.URL) {
	request, isPlain := objectstore.ParseRequest(target)
	var grant any
	var granted []string
	if target.Scheme == "hf" {
		grant, _ = a.Repository(request.Place)
		for _, h := range a.Hub {
			granted = append(granted, h.Prefix)
		}
	} else {
		grant, _ = a.Bucket(request)
		for _, s := range a.GCS {
			granted = append(granted, s.Prefix)
		}
	}
	service := a.services[grant]
	if service == nil || !isPlain {
		name := target.Scheme + "://" + strings.TrimSuffix(request.Place+"/"+request.Path, "/")
		b.refuse(w, name, target.Scheme+":// prefixes", granted)
		return
	}
	response, err := service.Send(r.Context(), request)
	if err != nil {
		fail(w, err)
		return
	}
	defer response.Body.Close()
	copyHeaders(w.Header(), response.Header, objectstore.ReplyHeaders)
	w.WriteHeader(response.StatusCode)
	// The text of an error may quote the request, or name the operator's account.
	if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusPartialContent {
		if _, err := io.Copy(w, response.Body); err != nil {
			panic(http.ErrAbortHandler) // A reply that was cut must not seem whole.
		}
	}
}
