package anthropic

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/belay/belay/model"
)

func TestBedrockSignsWithAWSCredentials(t *testing.T) {
	t.Setenv("AWS_BEARER_TOKEN_BEDROCK", "")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if auth := r.Header.Get("Authorization"); !strings.HasPrefix(auth, "AWS4-HMAC-SHA256 Credential=DUMMY/") ||
			!strings.Contains(auth, "/eu-west-1/bedrock/") || !strings.Contains(string(body), "anthropic_version") || strings.Contains(string(body), `"model"`) {
			t.Errorf("got %s, %s", auth, body)
		}
		_, _ = io.WriteString(w, "data: {\"type\":\"message_stop\"}\n\n")
	}))
	defer server.Close()
	static := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{AccessKeyID: "DUMMY", SecretAccessKey: "dummy"}, nil
	})
	p := &provider{endpoint: model.Endpoint{BaseURL: server.URL}, platform: func() ([]option.RequestOption, error) {
		return bedrockOptions(aws.Config{Region: "eu-west-1", Credentials: static}), nil
	}}
	if _, err := p.Stream(t.Context(), model.Request{Model: "eu.claude-v1:0"}, nil); err != nil {
		t.Error(err)
	}
}
