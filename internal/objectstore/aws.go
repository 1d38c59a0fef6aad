package objectstore

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"
)

// instanceRoleVariable allows the machine's or the container's own credentials. They are not tried
// unasked, because asking for them calls a metadata address, which hangs where there is none.
const instanceRoleVariable = "CEDAR_AWS_INSTANCE_ROLE"

func newS3() (backend, error) {
	if through := relay.Load(); through != nil {
		return newRelayedS3(*through)
	}
	profile, err := loadProfile()
	if err != nil {
		return nil, fmt.Errorf("reading the AWS profile: %w", err)
	}
	creds, err := findCredentials(profile)
	if err != nil {
		return nil, err
	}
	address := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), profile["endpoint_url"], "https://s3.amazonaws.com")
	endpoint, err := url.Parse(address)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || len(endpoint.Path) > 1 {
		return nil, fmt.Errorf("the S3 endpoint %q must be like https://host:port", address)
	}
	transport := newTransport()
	transport.ResponseHeaderTimeout = stallLimit
	if transport.TLSClientConfig, err = trust(cmp.Or(os.Getenv("AWS_CA_BUNDLE"), profile["ca_bundle"])); err != nil {
		return nil, err
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds: creds, Secure: endpoint.Scheme == "https", Transport: transport, MaxRetries: 1,
		// With no region minio would ask for it, which takes a permission that readers seldom have.
		Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), profile["region"], "us-east-1"),
	})
	if err != nil {
		return nil, fmt.Errorf("the S3 endpoint %s: %w", address, err)
	}
	client.SetS3EnableDualstack(false)
	return &s3{client: minio.Core{Client: client}, anonymous: creds == nil}, nil
}

// loadProfile joins the chosen profile's settings from both AWS files.
func loadProfile() (map[string]string, error) {
	home, _ := os.UserHomeDir() // Without one, only the variables name the files.
	files, err := ini.LoadSources(ini.LoadOptions{Loose: true, AllowNestedValues: true},
		cmp.Or(os.Getenv("AWS_CONFIG_FILE"), filepath.Join(home, ".aws", "config")),
		cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), filepath.Join(home, ".aws", "credentials")))
	if err != nil {
		return nil, err
	}
	name, settings := cmp.Or(os.Getenv("AWS_PROFILE"), "default"), map[string]string{}
	if name != "default" && !files.HasSection(name) && !files.HasSection("profile "+name) {
		return nil, fmt.Errorf("AWS_PROFILE is %q, but there is no such profile", name)
	}
	for _, section := range []string{"profile " + name, name} {
		for _, key := range files.Section(section).Keys() {
			settings[key.Name()] = key.Value()
		}
	}
	return settings, nil
}

// findCredentials returns nil if there are none, which a public bucket allows.
func findCredentials(profile map[string]string) (*credentials.Credentials, error) {
	var creds *credentials.Credentials
	switch {
	case os.Getenv("AWS_ACCESS_KEY_ID") != "":
		creds = credentials.NewEnvAWS()
	case profile["role_arn"] != "":
		return nil, fmt.Errorf("the AWS profile assumes a role, which is not supported; %s",
			"give it a credential_process, or set the variables that `aws configure export-credentials` prints")
	case cmp.Or(profile["aws_access_key_id"], profile["credential_process"], profile["sso_role_name"]) != "":
		creds = credentials.NewFileAWSCredentials("", "")
	case os.Getenv(instanceRoleVariable) == "1":
		creds = credentials.NewIAM("")
	default:
		return nil, nil
	}
	if _, err := creds.GetWithContext(nil); err != nil {
		return nil, fmt.Errorf("getting AWS credentials: %w", err)
	}
	return creds, nil
}

func trust(bundle string) (*tls.Config, error) {
	if bundle == "" {
		return nil, nil
	}
	roots := x509.NewCertPool()
	if certificates, err := os.ReadFile(bundle); err != nil || !roots.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("the AWS CA bundle %s cannot be read, or holds no certificates", bundle)
	}
	return &tls.Config{RootCAs: roots}, nil
}
