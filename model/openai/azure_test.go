package openai

import (
	"errors"
	"testing"

	"github.com/belay/belay/model"
)

func TestAzureIsSentAKeyAndNeverInTheClear(t *testing.T) {
	for _, c := range []struct {
		baseURL, key string
		want         model.ErrorKind
	}{
		{"https://resource.test", "dummy", ""},
		{"http://localhost:8080", "dummy", ""},
		{"http://[::1]:8080", "dummy", ""},
		{"http://resource.test", "dummy", model.Invalid},
		{"http://localhost.test", "dummy", model.Invalid},
		{"https://resource.test", " ", model.Auth},
	} {
		p := &provider{endpoint: model.Endpoint{Provider: "azure", BaseURL: c.baseURL, APIKey: c.key}}
		_, err := p.prepareForAzure(model.Request{})
		var got model.ErrorKind
		if failure, ok := errors.AsType[*model.Error](err); ok {
			got = failure.Kind
		}
		if got != c.want {
			t.Errorf("%s with the key %q: got %v, want %q", c.baseURL, c.key, err, c.want)
		}
	}
}
