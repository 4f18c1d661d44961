package model_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/belay/belay/model"
	"github.com/belay/belay/model/modeltest"
	"github.com/belay/belay/model/providers"
)

// Answer a model's call of a tool, over HTTP. A scripted server stands in for the vendor's.
func Example() {
	server := httptest.NewServer(modeltest.NewHandler(modeltest.Script(
		modeltest.Step{Calls: []modeltest.Call{{Name: "weather", Args: `{"city":"Oslo"}`}}},
		modeltest.Step{Text: "Take a coat."},
	)))
	defer server.Close()
	provider, err := providers.Connect(model.Endpoint{Provider: "anthropic", BaseURL: server.URL, APIKey: "dummy"})
	if err != nil {
		log.Fatal(err)
	}

	weather := model.Tool{
		Name:        "weather",
		Description: "Gives a city's temperature.",
		Schema:      json.RawMessage(`{"type":"object","properties":{"city":{"type":"string"}}}`),
	}
	question := model.Message{Role: model.User, Blocks: []model.Block{{Type: model.Text, Text: "Is Oslo cold?"}}}
	req := model.Request{
		Model:    "claude-sonnet-5",
		Origin:   "anthropic/claude-sonnet-5",
		Tools:    []model.Tool{weather},
		Messages: []model.Message{question},
	}
	for {
		reply, err := provider.Stream(context.Background(), req, func(d model.Delta) { fmt.Print(d.Text) })
		if err != nil {
			log.Fatal(err)
		}
		if reply.Stop != model.StopCalls {
			break
		}
		results := model.Message{Role: model.User}
		for _, call := range reply.Message.Calls() {
			fmt.Println(call.Name, call.Args)
			results.Blocks = append(results.Blocks, model.Block{Type: model.Result, ID: call.ID, Text: "-3 °C"})
		}
		req.Messages = append(req.Messages, reply.Message, results)
	}
	// Output:
	// weather {"city":"Oslo"}
	// Take a coat.
}

// A provider never retries. Its error says whether to, and when.
func ExampleError() {
	provider := modeltest.NewProvider(modeltest.Script(
		modeltest.Step{Status: http.StatusTooManyRequests, RetryAfter: 2 * time.Second},
	))
	greeting := model.Message{Role: model.User, Blocks: []model.Block{{Type: model.Text, Text: "Hello."}}}
	_, err := provider.Stream(context.Background(), model.Request{Messages: []model.Message{greeting}}, nil)
	if failure, ok := errors.AsType[*model.Error](err); ok && failure.Retryable() {
		fmt.Println(failure.Kind, "for", failure.RetryAfter)
	}
	// Output: rate_limit for 2s
}

func ExamplePrice_Cost() {
	price := model.Price{Input: 3, Output: 15, CacheRead: 0.3}
	usage := model.Usage{Input: 10_000, Output: 2_000, CacheRead: 100_000}
	fmt.Printf("$%.2f\n", price.Cost(usage))
	// Output: $0.09
}

// A model that is not in the catalogue has no price, and never gets another's.
func ExampleLookup() {
	for _, name := range []string{"anthropic/claude-sonnet-5", "ollama/qwen3"} {
		info, _ := model.Lookup(name)
		fmt.Println(info.Name, "has a price:", info.Price != nil)
	}
	// Output:
	// anthropic/claude-sonnet-5 has a price: true
	// ollama/qwen3 has a price: false
}
