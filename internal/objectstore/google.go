package objectstore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
)

const (
	// googleRoleVariable is instanceRoleVariable for Google Cloud.
	googleRoleVariable = "CEDAR_GCP_INSTANCE_ROLE"
	billingVariable    = "CEDAR_GCP_BILLING_PROJECT"
	emulatorVariable   = "STORAGE_EMULATOR_HOST"
	googleFileVariable = "GOOGLE_APPLICATION_CREDENTIALS"
	readOnlyScope      = "https://www.googleapis.com/auth/devstorage.read_only"
)

// newGCS finds the credentials where Google's libraries do.
func newGCS() (backend, error) {
	if through := relay.Load(); through != nil {
		return &gcs{relayed{"gs", *through}, "the server's operator must check the grant's credentials"}, nil
	}
	g := &gcs{advice: "check the credentials, and that they may list and read this folder"}
	token := googleToken()
	if token == nil {
		token = NoToken
		g.advice = "no credentials were found: set " + googleFileVariable + ", run `gcloud auth application-default login`, or set " +
			googleRoleVariable + "=1 for the machine's own service account"
	}
	var err error
	emulator := os.Getenv(emulatorVariable)
	if emulator == "" {
		g.service, err = NewGCS(DefaultGCS, token, os.Getenv(billingVariable), newTransport())
		return g, err
	}
	if !strings.Contains(emulator, "://") {
		emulator = "http://" + emulator
	}
	if _, err := parseEndpoint(emulator, emulatorVariable); err != nil {
		return nil, err
	}
	e := &emulated{token: token}
	e.Service, err = NewGCS(strings.TrimSuffix(strings.TrimRight(emulator, "/"), "/storage/v1"), e.tokenIfAsked, os.Getenv(billingVariable), newTransport())
	g.service = e
	return g, err
}

// NoToken makes a Service anonymous.
func NoToken() (string, error) { return "", nil }

// emulated uses credentials only once it has been refused without them. Most emulators need none, and fetching a token needs a network.
type emulated struct {
	Service
	token func() (string, error)
	asked atomic.Bool
}

func (e *emulated) tokenIfAsked() (string, error) {
	if !e.asked.Load() {
		return "", nil
	}
	return e.token()
}

func (e *emulated) Send(ctx context.Context, r Request) (*http.Response, error) {
	wasAsked := e.asked.Load()
	response, err := e.Service.Send(ctx, r)
	if err != nil || wasAsked || response.StatusCode != http.StatusUnauthorized && response.StatusCode != http.StatusForbidden {
		return response, err
	}
	_ = response.Body.Close() // The second reply counts.
	e.asked.Store(true)
	return e.Service.Send(ctx, r)
}

// googleToken returns nil if there are no credentials, which a public bucket allows.
func googleToken() func() (string, error) {
	allowed := os.Getenv(googleRoleVariable) == "1"
	if file := os.Getenv(googleFileVariable); file != "" {
		return GoogleFileToken(file, allowed)
	}
	folder := cmp.Or(os.Getenv("CLOUDSDK_CONFIG"), filepath.Join(homeFolder(), ".config", "gcloud"))
	file := filepath.Join(folder, "application_default_credentials.json")
	if _, err := os.Stat(file); err == nil {
		return GoogleFileToken(file, allowed)
	}
	if !allowed {
		return nil
	}
	source := google.ComputeTokenSource("", readOnlyScope)
	return func() (string, error) { return accessToken(source) }
}

// GoogleFileToken gives tokens for the credentials in one file, and looks at nothing else. It reads the file until that has succeeded.
func GoogleFileToken(file string, mayAskMetadata bool) func() (string, error) {
	var loaded atomic.Pointer[google.Credentials]
	return func() (string, error) {
		if loaded.Load() == nil {
			credentials, err := loadGoogle(file, mayAskMetadata)
			if err != nil {
				return "", refusal(fmt.Errorf("reading Google's credentials: %v", err))
			}
			loaded.CompareAndSwap(nil, credentials)
		}
		return accessToken(loaded.Load().TokenSource)
	}
}

func loadGoogle(file string, mayAskMetadata bool) (*google.Credentials, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var head struct{ Type google.CredentialsType }
	if json.Unmarshal(data, &head) != nil || head.Type == "" {
		return nil, fmt.Errorf("%s is not the JSON of a service account's key or of application-default credentials", file)
	}
	var transport http.RoundTripper = newTransport()
	if !mayAskMetadata {
		transport = noMetadata{transport}
	}
	ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Transport: transport, Timeout: stallLimit})
	scope := readOnlyScope
	if head.Type != google.ServiceAccount {
		scope = "https://www.googleapis.com/auth/cloud-platform" // Federation and impersonation call other services first.
	}
	return google.CredentialsFromJSONWithType(ctx, data, head.Type, scope)
}

var errNoMetadata = fmt.Errorf("they start from a cloud's metadata address; set %s=1 to allow that", googleRoleVariable)

// noMetadata closes the way by which federated credentials lead to a machine's own role.
type noMetadata struct{ next http.RoundTripper }

func (n noMetadata) RoundTrip(request *http.Request) (*http.Response, error) {
	if isMetadataHost(request.URL.Hostname()) {
		return nil, errNoMetadata
	}
	return n.next.RoundTrip(request)
}

func isMetadataHost(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.Unmap().IsLinkLocalUnicast() ||
		slices.Contains([]string{"metadata", "metadata.google.internal", "fd00:ec2::254"}, strings.ToLower(strings.TrimSuffix(host, ".")))
}

// accessToken says whether waiting may mend a failure. The library gives most causes only as text.
func accessToken(source oauth2.TokenSource) (string, error) {
	token, err := source.Token()
	if err == nil {
		return token.AccessToken, nil
	}
	if reply, ok := errors.AsType[*oauth2.RetrieveError](err); ok && reply.Response != nil {
		var body struct{ Error string }
		_ = json.Unmarshal(reply.Body, &body) // Only its code is shown, since the rest could quote the request.
		if err := checkBusy(reply.Response); err != nil {
			return "", fmt.Errorf("getting a token from Google: %w", err)
		}
		return "", refusal(fmt.Errorf("the credentials for Google Cloud were refused (%s); renew the key, or run `gcloud auth application-default login`",
			cmp.Or(body.Error, answers(reply.Response.StatusCode))))
	}
	_, unreachable := errors.AsType[*url.Error](err)
	unreachable = unreachable || strings.Contains(err.Error(), "cannot fetch token")
	if err = fmt.Errorf("getting a token from Google: %v", err); unreachable && !strings.Contains(err.Error(), errNoMetadata.Error()) {
		return "", err
	}
	return "", refusal(err)
}
