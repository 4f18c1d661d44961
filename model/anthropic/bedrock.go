package anthropic

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/internal/wire"
)

const defaultRegion = "us-east-1"

// bedrock is Claude on Amazon Bedrock, which takes the model in the path, and in the body
// what Anthropic takes in headers.
type bedrock struct {
	endpoint model.Endpoint
	// account is loaded at the first request, since AWS's credential chain may use the network.
	account func() (*awsAccount, error)
}

type bedrockBody struct {
	request
	Version       string   `json:"anthropic_version,omitempty"`
	Betas         []string `json:"anthropic_beta,omitempty"`
	UserProfileID string   `json:"user_profile_id,omitempty"`
}

func newBedrock(e model.Endpoint) bedrock {
	return bedrock{e, sync.OnceValues(func() (*awsAccount, error) { return loadAccount(e) })}
}

func (b bedrock) prepare(req model.Request) (wire.Post, error) {
	account, err := b.account()
	if err != nil {
		return wire.Post{}, err
	}
	header := wire.Header(map[string]string{"Accept": "application/json", versionHeader: currentVersion}, b.endpoint)
	body := &bedrockBody{
		request:       newRequest(req),
		Version:       takeHeader(header, versionHeader),
		UserProfileID: takeHeader(header, "Anthropic-User-Profile-Id"),
	}
	for beta := range strings.SplitSeq(takeHeader(header, "Anthropic-Beta"), ",") {
		if beta := strings.TrimSpace(beta); beta != "" {
			body.Betas = append(body.Betas, beta)
		}
	}
	base := cmp.Or(b.endpoint.BaseURL, "https://bedrock-runtime."+url.PathEscape(account.region)+".amazonaws.com")
	return wire.Post{
		URL:       wire.URL(base, "model/"+wire.Segment(req.Model)+"/invoke-with-response-stream"),
		Header:    header,
		Body:      body,
		Authorize: account.authorize,
	}, nil
}

// takeHeader removes a header, and returns its value.
func takeHeader(header http.Header, name string) string {
	value := header.Get(name)
	header.Del(name)
	return value
}

// awsAccount is a region and a way to be let in there: a Bedrock API key, or else what the chain found.
type awsAccount struct {
	region string
	apiKey string
	chain  aws.Config
	signer *v4.Signer
}

func loadAccount(e model.Endpoint) (*awsAccount, error) {
	if e.APIKey != "" {
		return &awsAccount{region: cmp.Or(e.Region, defaultRegion), apiKey: e.APIKey}, nil
	}
	chain, err := config.LoadDefaultConfig(context.Background(), config.WithRegion(e.Region))
	if err == nil {
		_, err = chain.Credentials.Retrieve(context.Background())
	}
	if err != nil {
		message := "set AWS_BEARER_TOKEN_BEDROCK or sign in to AWS: " + err.Error()
		return nil, &model.Error{Kind: model.Auth, Message: message}
	}
	return &awsAccount{
		region: cmp.Or(chain.Region, defaultRegion),
		apiKey: os.Getenv("AWS_BEARER_TOKEN_BEDROCK"), // AWS's own clients prefer it to signing
		chain:  chain,
		signer: v4.NewSigner(),
	}, nil
}

func (a *awsAccount) authorize(req *http.Request, body []byte) error {
	if a.apiKey != "" {
		req.Header.Set("Authorization", "Bearer "+a.apiKey)
		return nil
	}
	if a.prefersSignInToken() {
		token, err := a.chain.BearerAuthTokenProvider.RetrieveBearerToken(req.Context())
		if err != nil {
			return err
		}
		req.Header.Set("Authorization", "Bearer "+token.Value)
		return nil
	}
	credentials, err := a.chain.Credentials.Retrieve(req.Context())
	if err != nil {
		return err
	}
	hash := sha256.Sum256(body)
	return a.signer.SignHTTP(req.Context(), credentials, req, hex.EncodeToString(hash[:]), "bedrock", a.region, time.Now())
}

// prefersSignInToken reports whether AWS_AUTH_SCHEME_PREFERENCE, or the profile, puts its token before signing.
func (a *awsAccount) prefersSignInToken() bool {
	schemes := a.chain.AuthSchemePreference
	return len(schemes) > 0 && schemes[0] == "httpBearerAuth" && a.chain.BearerAuthTokenProvider != nil
}
