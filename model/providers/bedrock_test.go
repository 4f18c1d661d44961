package providers_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/protocol/eventstream"
	"github.com/aws/smithy-go/auth/bearer"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/internal/awsauth"
	"github.com/belay/belay/model/modeltest"
	"github.com/belay/belay/model/providers"
)

// keylessBedrock connects without a key, to an account that the credential chain is made to find.
func keylessBedrock(t *testing.T, found aws.Config) (model.Provider, *modeltest.Handler) {
	chain := awsauth.Chain
	t.Cleanup(func() { awsauth.Chain = chain })
	awsauth.Chain = func(string) (aws.Config, error) { return found, nil }
	handler := modeltest.NewHandler(modeltest.Script(done))
	server := httptest.NewServer(asBedrock(handler))
	t.Cleanup(server.Close)
	p, err := providers.Connect(model.Endpoint{Provider: "bedrock", BaseURL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return p, handler
}

func TestBedrockWithoutAKeyIsLetInAsAWSClientsAre(t *testing.T) {
	credentials := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{AccessKeyID: "DUMMY", SecretAccessKey: "dummy"}, nil
	})
	signIn := bearer.StaticTokenProvider{Token: bearer.Token{Value: "sign-in"}}
	for name, c := range map[string]struct {
		variable, region, want string
		schemes                []string
	}{
		"the profile's region":       {region: "eu-west-1", want: "/eu-west-1/bedrock/aws4_request"},
		"no region":                  {want: "/us-east-1/bedrock/aws4_request"},
		"a key in the environment":   {variable: "ambient", want: "Bearer ambient"},
		"a preference for the token": {schemes: []string{"httpBearerAuth"}, want: "Bearer sign-in"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("AWS_BEARER_TOKEN_BEDROCK", c.variable)
			p, server := keylessBedrock(t, aws.Config{
				Region: c.region, Credentials: credentials, BearerAuthTokenProvider: signIn,
				AuthSchemePreference: c.schemes,
			})
			ask(t, p, named("bedrock").request())
			if got := server.Received()[0].Header.Get("Authorization"); !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s in it", got, c.want)
			}
		})
	}
}

func TestBedrockWithoutCredentialsSaysHowToGetThem(t *testing.T) {
	none := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{}, errors.New("none found")
	})
	p, server := keylessBedrock(t, aws.Config{Credentials: none})
	_, err := failure(t, p, named("bedrock").request(), model.Auth)
	if !strings.Contains(err.Message, "sign in to AWS") || len(server.Received()) > 0 {
		t.Errorf("got %v after %d requests", err, len(server.Received()))
	}
}

func TestBedrocksOwnFailuresInAStreamAreClassified(t *testing.T) {
	for _, c := range []struct {
		headers []string
		payload string
		want    model.ErrorKind
		says    string
	}{
		{[]string{":message-type", "exception", ":exception-type", "throttlingException"},
			`{"message":"slow"}`, model.RateLimit, "slow"},
		{[]string{":message-type", "exception", ":exception-type", "validationException"},
			``, model.Invalid, "validationException"},
		{[]string{":message-type", "error", ":error-code", "Internal", ":error-message", "oops"},
			``, model.Overloaded, "oops"},
		{[]string{":message-type", "event", ":event-type", "chunk"}, `{"bytes":"?"}`, model.Dropped, "base64"},
		{[]string{":message-type", "event", ":event-type", "other"}, `{}`, model.Dropped, "ended before"},
		{nil, `{}`, model.Dropped, "message type"},
	} {
		frame := eventstream.Message{Payload: []byte(c.payload)}
		for i := 0; i < len(c.headers); i += 2 {
			frame.Headers.Set(c.headers[i], eventstream.StringValue(c.headers[i+1]))
		}
		a := named("bedrock")
		p := a.serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
			if err := eventstream.NewEncoder().Encode(w, frame); err != nil {
				t.Error(err)
			}
		}))
		if _, err := failure(t, p, a.request(), c.want); !strings.Contains(err.Message, c.says) {
			t.Errorf("%q: got %v", c.headers, err)
		}
	}
}
