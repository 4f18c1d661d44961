// Package awsauth authorises requests to Amazon Bedrock.
package awsauth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/belay/belay/model"
)

const defaultRegion = "us-east-1"

// Chain finds the user's AWS settings and credentials. Tests replace it, since it may use the network.
var Chain = func(region string) (aws.Config, error) {
	return config.LoadDefaultConfig(context.Background(), config.WithRegion(region))
}

// Account is a region and a way to be let in there: a Bedrock API key, or else what the chain found.
type Account struct {
	Region string
	apiKey string
	chain  aws.Config
	signer *v4.Signer
}

// Load takes the endpoint's APIKey as a Bedrock API key. Without one, it asks AWS's credential chain.
func Load(e model.Endpoint) (*Account, error) {
	if e.APIKey != "" {
		return &Account{Region: cmp.Or(e.Region, defaultRegion), apiKey: e.APIKey}, nil
	}
	chain, err := Chain(e.Region)
	if err == nil {
		_, err = chain.Credentials.Retrieve(context.Background())
	}
	if err != nil {
		message := "set AWS_BEARER_TOKEN_BEDROCK or sign in to AWS: " + err.Error()
		return nil, &model.Error{Kind: model.Auth, Message: message}
	}
	return &Account{
		Region: cmp.Or(chain.Region, defaultRegion),
		apiKey: os.Getenv("AWS_BEARER_TOKEN_BEDROCK"), // AWS's own clients prefer it to signing
		chain:  chain,
		signer: v4.NewSigner(),
	}, nil
}

// Authorize adds a token, or signs the request. It is a wire.Post's Authorize.
func (a *Account) Authorize(req *http.Request, body []byte) error {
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
	bodyHash := hex.EncodeToString(hash[:])
	return a.signer.SignHTTP(req.Context(), credentials, req, bodyHash, "bedrock", a.Region, time.Now())
}

// prefersSignInToken reports whether AWS_AUTH_SCHEME_PREFERENCE, or the profile, puts its token before signing.
func (a *Account) prefersSignInToken() bool {
	schemes := a.chain.AuthSchemePreference
	return len(schemes) > 0 && schemes[0] == "httpBearerAuth" && a.chain.BearerAuthTokenProvider != nil
}
