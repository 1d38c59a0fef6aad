package remote

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestARedirectCannotLeadToPlainHTTP(t *testing.T) {
	plain := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was reached") }))
	defer plain.Close()
	secure := httptest.NewTLSServer(http.RedirectHandler(plain.URL, http.StatusTemporaryRedirect))
	defer secure.Close()
	client := http.Client{Transport: encrypted{secure.Client().Transport, func(*url.URL) bool { return false }}}
	if _, err := client.Get(secure.URL); err == nil || !strings.Contains(err.Error(), "refusing plain HTTP") {
		t.Errorf("got %v", err)
	}
}
