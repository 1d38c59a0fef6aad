package objectstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/smithy-go/logging"
	"github.com/minio/minio-go/v7/pkg/signer"
)

const (
	// instanceRoleVariable allows the machine's or the container's own credentials. They are not tried
	// unasked, because asking for them calls a metadata address, which hangs where there is none.
	instanceRoleVariable = "CEDAR_AWS_INSTANCE_ROLE"
	// payerVariable agrees to pay for reading a bucket whose owner does not. GDAL and Arrow's object_store read it too.
	payerVariable = "AWS_REQUEST_PAYER"
)

// newS3 sets S3 up as the AWS SDK would.
func newS3() (backend, error) {
	if through := relay.Load(); through != nil {
		return newRelayedS3(*through), nil
	}
	cfg, err := loadAWS(context.Background())
	if err != nil {
		return nil, err
	}
	address := endpointOf(cfg)
	endpoint, err := url.Parse(address)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || len(endpoint.Path) > 1 {
		return nil, fmt.Errorf("the S3 endpoint %q must be like https://host:port", Redact(address))
	}
	transport := newTransport()
	transport.ResponseHeaderTimeout = stallLimit
	if client, ok := cfg.HTTPClient.(*awshttp.BuildableClient); ok && client.GetTransport().TLSClientConfig.RootCAs != nil {
		transport.TLSClientConfig = &tls.Config{RootCAs: client.GetTransport().TLSClientConfig.RootCAs}
	}
	payer := strings.ToLower(os.Getenv(payerVariable))
	return &s3{
		endpoint: endpoint, transport: transport, region: cfg.Region, keys: keysOf(cfg),
		pays: payer == "requester" || payer == "true",
	}, nil
}

func loadAWS(ctx context.Context) (aws.Config, error) {
	options := []func(*config.LoadOptions) error{
		config.WithDefaultRegion("us-east-1"), config.WithLogger(logging.Nop{}),
		// The mode "auto" would ask the metadata address where the machine is.
		config.WithDefaultsMode(aws.DefaultsModeStandard),
	}
	if !instanceRoleAllowed() {
		// A profile's credential_source leads to these providers too, so it is their way to the network that is closed.
		options = append(options,
			config.WithEC2IMDSClientEnableState(imds.ClientDisabled),
			config.WithEC2RoleCredentialOptions(func(o *ec2rolecreds.Options) { o.Client = noInstanceRole{} }),
			config.WithEndpointCredentialOptions(func(o *endpointcreds.Options) {
				o.HTTPClient, o.Retryer = noInstanceRole{}, aws.NopRetryer{}
			}))
	}
	cfg, err := loadRequoted(ctx, options)
	if missing, ok := errors.AsType[config.SharedConfigProfileNotExistError](err); ok {
		return cfg, fmt.Errorf("there is no such profile as %q in the AWS files; check AWS_PROFILE and source_profile", missing.Profile)
	} else if errors.Is(err, config.AssumeRoleTokenProviderNotSetError{}) {
		return cfg, errors.New("the AWS profile needs an MFA code; set the variables that `aws configure export-credentials` prints")
	} else if err != nil {
		return cfg, fmt.Errorf("reading the AWS settings: %w", err)
	}
	return cfg, nil
}

func instanceRoleAllowed() bool { return os.Getenv(instanceRoleVariable) == "1" }

var errNoInstanceRole = fmt.Errorf("the AWS profile starts from the machine's or the container's own role; set %s=1 to allow that", instanceRoleVariable)

// noInstanceRole stands in for the clients of the metadata addresses.
type noInstanceRole struct{}

func (noInstanceRole) Do(*http.Request) (*http.Response, error) { return nil, errNoInstanceRole }

func (noInstanceRole) GetMetadata(context.Context, *imds.GetMetadataInput, ...func(*imds.Options)) (*imds.GetMetadataOutput, error) {
	return nil, errNoInstanceRole
}

// endpointOf prefers a setting for S3 alone to one for all services, and a variable to the profile.
func endpointOf(cfg aws.Config) string {
	const amazon = "https://s3.amazonaws.com"
	ctx := context.Background()
	if ignored, _, _ := config.GetIgnoreConfiguredEndpoints(ctx, cfg.ConfigSources); ignored {
		return amazon
	}
	var variable, profile string
	for _, source := range cfg.ConfigSources {
		switch source := source.(type) {
		case config.EnvConfig:
			own, _, _ := source.GetServiceBaseEndpoint(ctx, "S3") // It never fails.
			variable = cmp.Or(own, source.BaseEndpoint)
		case config.SharedConfig:
			own, _, _ := source.GetServiceBaseEndpoint(ctx, "S3")
			profile = cmp.Or(own, source.BaseEndpoint)
		}
	}
	return cmp.Or(variable, profile, amazon)
}

// keysOf returns nil if there are no credentials, which a public bucket allows.
func keysOf(cfg aws.Config) aws.CredentialsProvider {
	is := func(kind aws.CredentialsProvider) bool { return aws.IsCredentialsProvider(cfg.Credentials, kind) }
	switch {
	case !instanceRoleAllowed() && (is(&ec2rolecreds.Provider{}) || is(&endpointcreds.Provider{})):
		return nil
	case is(credentials.StaticCredentialsProvider{}):
		return reread(func(ctx context.Context) (aws.CredentialsProvider, error) {
			cfg, err := loadAWS(ctx)
			return cfg.Credentials, err
		})
	}
	return cfg.Credentials
}

// FileKeys gives the keys, or runs the credential_process, of one profile in one file. It looks at nothing else,
// so the process's own variables, profiles and role cannot stand in for them.
func FileKeys(file, profile string) aws.CredentialsProvider {
	return reread(func(ctx context.Context) (aws.CredentialsProvider, error) {
		found, err := config.LoadSharedConfigProfile(ctx, profile, func(o *config.LoadSharedConfigOptions) {
			o.ConfigFiles, o.CredentialsFiles = []string{}, []string{file}
		})
		switch {
		case err != nil:
			return nil, err
		case found.RoleARN == "" && found.Credentials.HasKeys():
			return credentials.StaticCredentialsProvider{Value: found.Credentials}, nil
		case found.RoleARN == "" && found.CredentialProcess != "":
			return processcreds.NewProvider(requote(found.CredentialProcess)), nil
		}
		return nil, fmt.Errorf("the profile %s of %s must have keys or a credential_process, and no role_arn", profile, file)
	})
}

// reread loads keys that state no end again and again, since tools renew short-lived ones in the file.
func reread(load func(context.Context) (aws.CredentialsProvider, error)) aws.CredentialsProvider {
	const every = 10 * time.Second
	return aws.NewCredentialsCache(aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		provider, err := load(ctx)
		if err != nil {
			return aws.Credentials{}, err
		}
		keys, err := Retrieve(ctx, provider)
		if !keys.CanExpire {
			keys.CanExpire, keys.Expires = true, time.Now().Add(every)
		}
		return keys, err
	}))
}

// Retrieve gets a provider's keys, or empty ones if it is nil. Its errors hold no secret.
func Retrieve(ctx context.Context, provider aws.CredentialsProvider) (aws.Credentials, error) {
	if provider == nil {
		return aws.Credentials{}, nil
	}
	keys, err := provider.Retrieve(ctx)
	if process, ok := errors.AsType[*processcreds.ProviderError](err); ok && strings.HasPrefix(process.Err.Error(), "parse failed") {
		// The SDK's message quotes all that was printed.
		err = errors.New("the profile's credential_process printed something other than the JSON of credentials")
	} else if errors.Is(err, errNoInstanceRole) {
		err = errNoInstanceRole
	}
	return keys, err
}

// credentialsFault says whether waiting may mend an error of Retrieve.
func credentialsFault(err error) error {
	mayPass := retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err) == aws.TrueTernary
	// The SDK's errors hold a url.Error, which would be taken for the whole.
	err = fmt.Errorf("getting AWS credentials: %v", err)
	if mayPass {
		return err
	}
	return refusal(err)
}

// Sign signs a request to S3 that has no body, and agrees to pay for it if pays is set. With no keys it does neither.
func Sign(request *http.Request, keys aws.Credentials, region string, pays bool) *http.Request {
	const emptyDigest = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855" // the SHA-256 of no bytes
	if !keys.HasKeys() {
		return request
	}
	request = request.Clone(request.Context())
	request.Header.Set("X-Amz-Content-Sha256", emptyDigest)
	if pays {
		request.Header.Set("X-Amz-Request-Payer", "requester")
	}
	return signer.SignV4(*request, keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken, region)
}
