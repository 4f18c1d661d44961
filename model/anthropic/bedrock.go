package anthropic

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"github.com/anthropics/anthropic-sdk-go/v2/bedrock"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/belay/belay/model"
)

const defaultRegion = "us-east-1"

// loadBedrock uses the endpoint's key, a Bedrock API key, or else AWS's credential chain.
func loadBedrock(e model.Endpoint) ([]option.RequestOption, error) {
	if e.APIKey != "" {
		cfg := aws.Config{Region: e.Region, BearerAuthTokenProvider: bedrock.NewStaticBearerTokenProvider(e.APIKey)}
		// The SDK would prefer a key from its environment to the one it is given.
		return append(bedrockOptions(cfg), option.WithMiddleware(func(r *http.Request, next option.MiddlewareNext) (*http.Response, error) {
			r.Header.Set("Authorization", "Bearer "+e.APIKey)
			return next(r)
		})), nil
	}
	cfg, err := config.LoadDefaultConfig(context.Background(), config.WithRegion(e.Region))
	if err == nil {
		_, err = cfg.Credentials.Retrieve(context.Background())
	}
	if err != nil {
		return nil, &model.Error{Kind: model.Auth, Message: "set AWS_BEARER_TOKEN_BEDROCK or sign in to AWS: " + err.Error()}
	}
	return bedrockOptions(cfg), nil
}

func bedrockOptions(cfg aws.Config) []option.RequestOption {
	cfg.Region = cmp.Or(cfg.Region, defaultRegion)
	return []option.RequestOption{
		bedrock.WithConfig(cfg),
		option.WithBaseURL("https://bedrock-runtime." + url.PathEscape(cfg.Region) + ".amazonaws.com"),
	}
}
