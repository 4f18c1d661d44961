// Package vertex addresses and authorises requests to Google's Vertex AI.
package vertex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/belay/belay/model"
)

// Project is a Google Cloud project in one region.
type Project struct {
	// BaseURL is the region's service, unless the endpoint names another.
	BaseURL string
	path    string
	tokens  func() (oauth2.TokenSource, error)
}

// New takes the endpoint's APIKey as an access token. Without one, Application Default
// Credentials are looked for at the first request.
func New(e model.Endpoint) (*Project, error) {
	if e.Project == "" {
		return nil, errors.New("vertex needs a project: set GOOGLE_CLOUD_PROJECT")
	}
	region := cmp.Or(e.Region, "global")
	host := url.PathEscape(region) + "-aiplatform.googleapis.com"
	switch region {
	case "global":
		host = "aiplatform.googleapis.com"
	case "us", "eu":
		host = "aiplatform." + region + ".rep.googleapis.com"
	}
	return &Project{
		BaseURL: strings.TrimSuffix(cmp.Or(e.BaseURL, "https://"+host), "/"),
		path:    fmt.Sprintf("v1/projects/%s/locations/%s", url.PathEscape(e.Project), url.PathEscape(region)),
		tokens: sync.OnceValues(func() (oauth2.TokenSource, error) {
			if e.APIKey != "" {
				return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: e.APIKey}), nil
			}
			return google.DefaultTokenSource(context.Background(), "https://www.googleapis.com/auth/cloud-platform")
		}),
	}, nil
}

// Path returns a model's path below BaseURL.
func (p *Project) Path(publisher, id string) string {
	return p.path + "/publishers/" + publisher + "/models/" + url.PathEscape(id)
}

// Authorize is middleware that adds a current access token.
func (p *Project) Authorize(req *http.Request, next func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	var token *oauth2.Token
	source, err := p.tokens()
	if err == nil {
		token, err = source.Token()
	}
	if err != nil {
		return nil, &model.Error{Kind: model.Auth, Message: "run `gcloud auth application-default login`: " + err.Error()}
	}
	token.SetAuthHeader(req)
	return next(req)
}
