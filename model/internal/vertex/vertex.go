// Package vertex addresses and authorises requests to Google's Vertex AI.
package vertex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/internal/wire"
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
		BaseURL: cmp.Or(e.BaseURL, "https://"+host),
		path:    fmt.Sprintf("v1/projects/%s/locations/%s", wire.Segment(e.Project), wire.Segment(region)),
		tokens: sync.OnceValues(func() (oauth2.TokenSource, error) {
			if e.APIKey != "" {
				return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: e.APIKey}), nil
			}
			return google.DefaultTokenSource(context.Background(), "https://www.googleapis.com/auth/cloud-platform")
		}),
	}, nil
}

// ModelURL returns a model's address, to which a colon and a method are added.
func (p *Project) ModelURL(publisher, id string) string {
	return wire.URL(p.BaseURL, p.path+"/publishers/"+publisher+"/models/"+wire.Segment(id))
}

// Authorize adds a current access token. It is a wire.Post's Authorize.
func (p *Project) Authorize(req *http.Request, _ []byte) error {
	var token *oauth2.Token
	source, err := p.tokens()
	if err == nil {
		token, err = source.Token()
	}
	if err != nil {
		return &model.Error{Kind: model.Auth, Message: "run `gcloud auth application-default login`: " + err.Error()}
	}
	token.SetAuthHeader(req)
	return nil
}
