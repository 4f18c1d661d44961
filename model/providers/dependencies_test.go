package providers_test

import (
	"os"
	"strings"
	"testing"
)

// What go.mod does not list, neither a build nor a test can compile.
func TestTheModuleRequiresNoVendorSDK(t *testing.T) {
	requirements, err := os.ReadFile("../../go.mod")
	if err != nil {
		t.Fatal(err)
	}
	vendors := []string{"github.com/anthropics/", "github.com/openai/", "github.com/Azure/", "google.golang.org/"}
	for _, sdk := range vendors {
		if strings.Contains(string(requirements), sdk) {
			t.Errorf("go.mod requires a module from %s: use it in model/oracle, which is a module of its own", sdk)
		}
	}
}
